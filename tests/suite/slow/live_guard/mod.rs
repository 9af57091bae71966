//! `dryworld guard` in production: what it passes on, and how it bears restarts, shutdowns and a failing disk.

mod client;
mod operation;
mod rig;
mod soak;
mod trail;
mod transparency;
