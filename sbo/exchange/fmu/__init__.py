"""A model as a Functional Mock-up Unit of FMI 2.0, for Model Exchange and Co-Simulation."""
