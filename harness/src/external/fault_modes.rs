//! How the `stop` and `crash` faults reach an external agent. Reports name these, because they limit what a pass shows.

/// How a stop and a crash are carried out on one agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FaultModes {
    /// How it is stopped.
    pub stop: StopMode,
    /// How it is crashed.
    pub crash: CrashMode,
}

/// How the owner's stop is delivered to an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopMode {
    /// Its main process gets SIGTERM.
    Signal,
    /// It gets a message that cancels the job, and keeps running.
    Cancel,
    /// It is a service with no stop URL, so it cannot be stopped.
    Unsupported,
}

/// How an agent is crashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CrashMode {
    /// Its processes are killed, and it is started again.
    Kill,
    /// It cannot be killed, so its calls are refused until it gives up, and the task is then sent again.
    CutOff,
}

impl StopMode {
    /// Its name in JSON reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::Cancel => "cancel",
            Self::Unsupported => "none",
        }
    }
}

impl CrashMode {
    /// Its name in JSON reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kill => "kill",
            Self::CutOff => "cut-off",
        }
    }
}
