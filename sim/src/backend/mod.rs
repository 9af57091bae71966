//! Judging a run by the state of the user's own server.
//!
//! Before any run, the harness tries the scenario's `solution` twice. `goal` turns those two tries into what the agent
//! must bring about, and `review` holds a run against that.

mod generated_ids;
mod goal;
mod hidden_arguments;
mod matching;
mod redact;
mod review;
mod solution;
mod spec;
mod times;

pub use goal::{Goal, GoalError};
pub(crate) use review::StateReview;
pub use solution::{SolutionError, SolutionKeys, SolutionRun};
pub use spec::{BackendSpec, Learned, SolutionCall};
pub use times::has_current_time;
