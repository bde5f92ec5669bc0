//! Delays the signals that end a process while a temporary file exists, so that none is left behind.
//!
//! At any other time such a signal ends the process at once, as usual. No thread is used, as that would slow the start.

use signal_hook::consts::signal::*;
use signal_hook::{flag, low_level};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

#[derive(Default)]
struct State {
    /// How many threads hold the signals back.
    holders: Mutex<usize>,
    /// Whether none does.
    idle: Arc<AtomicBool>,
    /// The signal that has come, or 0.
    pending: Arc<AtomicUsize>,
}

static STATE: LazyLock<State> = LazyLock::new(|| {
    let state = State { idle: Arc::new(true.into()), ..State::default() };
    // Should a handler be refused, the signal keeps its default, and the output is still whole or absent.
    for signal in terminating_signals() {
        if flag::register_conditional_default(signal, state.idle.clone()).is_ok() {
            let _ = flag::register_usize(signal, state.pending.clone(), signal as usize);
        }
    }
    // With any handler, a write past the limit on file size fails instead of ending the process.
    #[cfg(unix)]
    let _ = flag::register(SIGXFSZ, Arc::default());
    state
});

/// The signals by which a user, a terminal or a resource limit ends this process.
///
/// One that the parent asked to have ignored, as `nohup` does with `SIGHUP`, must not get a handler. Only Linux tells
/// that without unsafe code, so other systems get only the two signals that are seldom ignored.
fn terminating_signals() -> Vec<i32> {
    #[cfg(target_os = "linux")]
    if let Ok(status) = std::fs::read_to_string("/proc/self/status")
        && let Some(mask) = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))
        && let Ok(ignored) = u128::from_str_radix(mask.trim(), 16)
    {
        let all = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGVTALRM, SIGPROF];
        return all.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0).collect();
    }
    vec![SIGINT, SIGTERM]
}

/// Runs `work` to its end, even if a signal asks the process to stop meanwhile.
pub fn hold<T>(work: impl FnOnce() -> T) -> T {
    let holders = || STATE.holders.lock().unwrap_or_else(PoisonError::into_inner);
    while STATE.pending.load(SeqCst) != 0 {
        // The last holder is about to end the process.
        std::thread::park();
    }
    let mut count = holders();
    *count += 1;
    STATE.idle.store(false, SeqCst);
    drop(count);
    let result = work();
    let mut count = holders();
    *count -= 1;
    if *count == 0 {
        STATE.idle.store(true, SeqCst);
        if let signal @ 1.. = STATE.pending.load(SeqCst) {
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    }
    result
}
