"""Dictionary surrogates: atoms, warps, their trainers and the scikit-learn estimators."""
