//! The protections that a plan can put around a model.
