//! Keeps Python and Node out of the quick tests, which are those outside any module called `slow`.
//!
//! A test that starts one of them from the wrong module fails, with a message that says where to move it.

use std::thread;

/// Whether the running test is a quick one. The test harness names each test's thread after the test's path.
pub fn is_quick_test() -> bool {
    thread::current().name().is_some_and(|path| path.contains("::") && !path.contains("slow::"))
}

/// Fails the running test if it is a quick one. `program` is what it was about to start.
#[track_caller]
pub fn assert_slow_test(program: &str) {
    assert!(!is_quick_test(), "This test needs {program}. Move it into a module called `slow`.");
}
