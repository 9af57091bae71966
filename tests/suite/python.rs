//! The wheel, the Python package, its pytest plugin and Ray.
