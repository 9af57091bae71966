//! Congestion control for a model's server, shared by all the runs of a command.
//!
//! As in TCP, a window says how much may be in progress. It grows while answers come promptly, shrinks when they come
//! late, and is halved when the server limits the rate. It bounds the runs that an adaptive pool has in progress. After
//! the first rate limit it bounds the requests in flight too.

use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use super::fetch::{ATTEMPTS, FIRST_PAUSE, MAX_PAUSE};

const FIRST_WINDOW: usize = 2;
const MAX_WINDOW: usize = 256;
/// How long a server that has answered before may refuse every request. Providers count their limits by the minute.
const MAX_REFUSAL_TIME: Duration = Duration::from_secs(120);
/// An answer is late if it takes this many times as long as the slowest that had no request ahead of it. The server is
/// then probably working through a queue, as a local one does.
const LATE_FACTOR: u32 = 3;
/// An answer that comes within this time is never late.
const MIN_LATE_TIME: Duration = Duration::from_secs(1);
/// The window grows to at most this many times the requests in flight, since more has not been shown to work.
const MAX_UNTRIED_FACTOR: usize = 4;
/// An answer this quick lets the window grow regardless, since such requests hardly ever overlap.
const INSTANT_ANSWER: Duration = Duration::from_millis(100);

/// The queue through which every request to a model's server goes.
#[derive(Default)]
pub(crate) struct Throttle {
    state: Mutex<ThrottleState>,
    /// Held by the request that is next to be sent. This lock is fair, so requests go in the order of their arrival.
    front_of_queue: tokio::sync::Mutex<()>,
    request_ended: Notify,
}

#[derive(Default)]
struct ThrottleState {
    /// `None` until the first request.
    window: Option<usize>,
    in_flight: usize,
    /// The longest that an answer has taken with no request ahead of it. `None` until one has come.
    unqueued_latency: Option<Duration>,
    has_answered: bool,
    /// How often a rate limit has cut the window.
    cuts: u64,
    /// The prompt answers since the window last changed, once it has been cut.
    answers_at_window: usize,
    /// The rate limits since the last answer.
    refusals: Option<Refusals>,
    paused_until: Option<Instant>,
    /// Since when the request at the front of the queue has been held back.
    held_since: Option<Instant>,
    /// How long requests were held back before that.
    held_before: Duration,
}

/// A series of rate limits with no answer between them.
struct Refusals {
    since: Instant,
    pauses: u32,
}

/// The permission to send one request. It counts as in flight until this is dropped.
pub(crate) struct SendPermit<'a> {
    throttle: &'a Throttle,
    sent_at: Instant,
    had_none_ahead: bool,
    cuts_when_sent: u64,
}

impl Throttle {
    /// Waits until a request may be sent.
    pub(crate) async fn permit(&self) -> SendPermit<'_> {
        let _front = self.front_of_queue.lock().await;
        loop {
            let request_ended = self.request_ended.notified();
            let paused_until = {
                let mut state = self.state();
                let now = Instant::now();
                let window = *state.window.get_or_insert(FIRST_WINDOW);
                let paused_until = state.paused_until.filter(|until| *until > now);
                if paused_until.is_none() && (state.cuts == 0 || state.in_flight < window) {
                    state.held_before = state.held_time();
                    state.held_since = None;
                    state.in_flight += 1;
                    let had_none_ahead = state.in_flight == 1;
                    return SendPermit {
                        throttle: self,
                        sent_at: now,
                        had_none_ahead,
                        cuts_when_sent: state.cuts,
                    };
                }
                state.held_since.get_or_insert(now);
                paused_until
            };
            match paused_until {
                Some(until) => sleep_until(until).await,
                None => request_ended.await,
            }
        }
    }

    /// How many runs the server has room for. `None` until it has been asked anything.
    pub(super) fn window(&self) -> Option<usize> {
        self.state().window
    }

    /// For how long in all requests have been held back.
    pub(crate) fn held_time(&self) -> Duration {
        self.state().held_time()
    }

    /// Awaits `answer` for up to `limit`, not counting the time in which requests are held back.
    pub(super) async fn within<T>(&self, mut limit: Duration, answer: impl Future<Output = T>) -> Option<T> {
        let mut answer = pin!(answer);
        while !limit.is_zero() {
            let held_before = self.held_time();
            if let Ok(answer) = timeout(limit, &mut answer).await {
                return Some(answer);
            }
            limit = self.held_time().saturating_sub(held_before);
        }
        None
    }

    fn state(&self) -> MutexGuard<'_, ThrottleState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ThrottleState {
    fn held_time(&self) -> Duration {
        self.held_before + self.held_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// The window after an answer that took `latency`.
    fn next_window(&mut self, latency: Duration) -> usize {
        let window = self.window.unwrap_or(FIRST_WINDOW);
        if latency > MIN_LATE_TIME.max(self.unqueued_latency.unwrap_or(latency) * LATE_FACTOR) {
            return window - 1;
        }
        if self.cuts == 0 {
            let may_grow = latency < INSTANT_ANSWER || window < self.in_flight * MAX_UNTRIED_FACTOR;
            return if may_grow { window + 1 } else { window };
        }
        // Near a known limit, it takes a whole window of answers to grow by one.
        self.answers_at_window += 1;
        if self.answers_at_window < window {
            return window;
        }
        self.answers_at_window = 0;
        window + 1
    }
}

impl SendPermit<'_> {
    /// Notes that the server has answered.
    pub(crate) fn answered(self) {
        let latency = self.sent_at.elapsed();
        let mut state = self.throttle.state();
        if self.had_none_ahead {
            state.unqueued_latency = state.unqueued_latency.max(Some(latency));
        }
        state.has_answered = true;
        state.refusals = None;
        state.window = Some(state.next_window(latency).clamp(1, MAX_WINDOW));
    }

    /// Notes that the server has limited the rate at this `attempt` of the request, and has asked for a pause of
    /// `asked`. Returns whether to try again. If so, all requests pause.
    pub(crate) fn rate_limited(self, asked: Option<Duration>, attempt: u32) -> bool {
        let now = Instant::now();
        let state = &mut *self.throttle.state();
        let refusals = state.refusals.get_or_insert(Refusals { since: now, pauses: 0 });
        // Requests that were in flight together have met the same limit, so it counts once.
        if self.cuts_when_sent == state.cuts {
            state.cuts += 1;
            state.window = Some((state.in_flight / 2).max(1));
            state.answers_at_window = 0;
            refusals.pauses += 1;
        }
        // A server that has never answered is more likely out of credit than busy.
        let is_hopeless =
            if state.has_answered { now - refusals.since >= MAX_REFUSAL_TIME } else { attempt >= ATTEMPTS };
        if is_hopeless {
            refusals.pauses = 0;
            return false;
        }
        let backoff = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(refusals.pauses.saturating_sub(1)));
        let pause = backoff.max(asked.unwrap_or_default()).min(MAX_PAUSE);
        state.paused_until = state.paused_until.max(Some(now + pause));
        true
    }
}

impl Drop for SendPermit<'_> {
    fn drop(&mut self) {
        self.throttle.state().in_flight -= 1;
        self.throttle.request_ended.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    async fn send(throttle: &Throttle, count: usize) -> Vec<SendPermit<'_>> {
        let mut permits = Vec::new();
        for _ in 0..count {
            permits.push(throttle.permit().await);
        }
        permits
    }

    /// Sends a whole window of requests, which are all answered after a second.
    async fn answer_a_window(throttle: &Throttle) {
        let permits = send(throttle, throttle.window().unwrap_or(1)).await;
        sleep(SECOND).await;
        permits.into_iter().for_each(SendPermit::answered);
    }

    #[tokio::test(start_paused = true)]
    async fn a_rate_limit_pauses_all_requests_and_halves_the_window_which_then_recovers() {
        let throttle = Throttle::default();
        for permit in send(&throttle, 8).await {
            assert!(permit.rate_limited(Some(20 * SECOND), 1));
        }
        assert_eq!(throttle.window(), Some(4));
        let permits = send(&throttle, 4).await;
        assert_eq!(throttle.held_time().as_secs(), 20);
        assert!(throttle.permit().now_or_never().is_none());
        drop(permits);
        for _ in 0..4 {
            answer_a_window(&throttle).await;
        }
        assert_eq!(throttle.window(), Some(8));
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_server_that_has_answered_gets_more_than_three_attempts() {
        for (has_answered, expected_attempts) in [(false, 3), (true, 10)] {
            let throttle = Throttle::default();
            if has_answered {
                answer_a_window(&throttle).await;
            }
            let mut attempt = 1;
            while throttle.permit().await.rate_limited(None, attempt) {
                attempt += 1;
            }
            assert_eq!(attempt, expected_attempts);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_window_stays_small_for_a_server_that_takes_one_request_at_a_time() {
        let (parallel, serial) = (Throttle::default(), Throttle::default());
        for _ in 0..10 {
            answer_a_window(&parallel).await;
            for permit in send(&serial, serial.window().unwrap_or(1)).await {
                sleep(SECOND).await;
                permit.answered();
            }
        }
        assert!(parallel.window() > Some(32), "{:?}", parallel.window());
        assert!(serial.window() <= Some(8), "{:?}", serial.window());
    }

    #[tokio::test(start_paused = true)]
    async fn a_time_limit_leaves_out_the_pause_for_a_rate_limit() {
        for (latency, expected) in [(SECOND, Some(())), (10 * SECOND, None)] {
            let throttle = Throttle::default();
            throttle.permit().await.rate_limited(Some(30 * SECOND), 1);
            let answer = async {
                let _permit = throttle.permit().await;
                sleep(latency).await;
            };
            assert_eq!(throttle.within(5 * SECOND, answer).await, expected);
        }
    }
}
