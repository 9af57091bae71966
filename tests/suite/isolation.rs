//! An isolated agent: what it cannot reach, and what becomes of its files.
