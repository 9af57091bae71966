//! `dryworld report --html`.
