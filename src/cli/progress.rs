//! Shows that long work is going on. A bar is drawn only if standard error is a terminal.

use super::{Stop, tell};
use indicatif::{ParallelProgressIterator, ProgressBar, ProgressStyle};
use rayon::prelude::*;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

/// How often progress is shown: on a terminal, and as a line in a log.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];

/// As much as the main thread has, so that a file fares the same alone and in a folder.
pub const STACK_BYTES: usize = 8 << 20;

/// Runs `work` on each module, and returns the results in order.
pub fn in_parallel<J: Send, R: Send>(
    jobs: Vec<J>,
    threads: Option<NonZeroUsize>,
    is_quiet: bool,
    work: impl Fn(J) -> R + Send + Sync,
) -> Result<Vec<R>, Stop> {
    let count = jobs.len();
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} modules").map_err(Stop::failure)?;
    let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new(count as u64).with_style(style) };
    let threads = threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.min(count)).stack_size(STACK_BYTES);
    let work = jobs.into_par_iter().with_max_len(1).progress_with(bar.clone()).map(work);
    let results = pool.build().map_err(Stop::failure)?.install(|| work.collect());
    bar.finish_and_clear();
    Ok(results)
}

/// Runs a check, which may tell its argument what share of it is done.
pub fn watch<R>(check: impl FnOnce(&dyn Fn(f64)) -> R) -> R {
    let (percent, (running, ended)) = (&AtomicU64::new(0), channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (start, is_log, line) = (Instant::now(), !std::io::stderr().is_terminal(), ProgressBar::new_spinner());
            while ended.recv_timeout(PAUSES[usize::from(is_log)]) == Err(RecvTimeoutError::Timeout) {
                let done = Some(percent.load(Ordering::Relaxed)).filter(|&percent| percent > 0);
                let done = done.map(|percent| format!(", about {percent}% done")).unwrap_or_default();
                let message = format!("still checking after {} s{done}", start.elapsed().as_secs());
                if is_log { tell(format_args!("note: {message}")) } else { line.set_message(message) }
            }
            line.finish_and_clear();
        });
        // Dropping it, even in a panic, ends the watcher.
        let _running = running;
        check(&|share| percent.store((100.0 * share) as u64, Ordering::Relaxed))
    })
}
