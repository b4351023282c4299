"""What a fit to measured data says of its parameters, from the runs that the search has made."""

from sbo.calibration.findings import Calibration, calibrate
from sbo.calibration.measurements import measurements_of

__all__ = ["Calibration", "calibrate", "measurements_of"]
