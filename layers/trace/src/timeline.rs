//! The trace file, and the summary.
//!
//! The file is a JSON array with one event a line. Each batch replaces the closing bracket under a
//! file lock, so processes can share a file and it is whole however they end.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{self, PathBuf};
use std::{env, mem, process};

use brolga_layers::print;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

const CLOSING: &[u8] = b"\n]\n";
const BATCH_BYTES: usize = 1 << 16;
const SUMMARY_ROWS: usize = 8;
/// Above every thread id that Linux gives.
const FIRST_QUEUE_TRACK: usize = 1 << 23;

/// Nanoseconds, on a clock that all processes share.
pub fn now() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

pub enum Track {
    ThisThread,
    Queue(u64),
}

pub struct Span<'a> {
    pub name: &'a str,
    pub category: &'static str,
    pub track: Track,
    pub start: i64,
    pub end: i64,
    pub details: Map<String, Value>,
}

#[derive(Default)]
struct Total {
    count: u64,
    nanoseconds: i64,
}

struct Timeline {
    process: u32,
    /// `None` once writing has failed.
    path: Option<PathBuf>,
    /// Events, each after a comma.
    batch: Vec<u8>,
    /// For each queue, its tracks and when their last spans end. Spans on one track must not overlap.
    tracks: BTreeMap<u64, Vec<(usize, i64)>>,
    track_count: usize,
    totals: BTreeMap<(&'static str, String), Total>,
}

static TIMELINE: Mutex<Option<Timeline>> = Mutex::new(None);

fn with_timeline(action: impl FnOnce(&mut Timeline)) {
    let mut timeline = TIMELINE.lock();
    // What was recorded before a fork is the parent's to write.
    timeline.take_if(|timeline| timeline.process != process::id());
    action(timeline.get_or_insert_with(Timeline::new));
}

pub fn record(span: Span<'_>) {
    with_timeline(|timeline| timeline.record(span));
}

pub fn flush() {
    with_timeline(Timeline::flush);
}

pub fn finish() {
    with_timeline(|timeline| {
        if !timeline.totals.is_empty() {
            timeline.flush();
            print(&timeline.summary());
        }
    });
}

impl Timeline {
    fn new() -> Self {
        let path = env::var_os("BROLGA_TRACE").filter(|path| !path.is_empty());
        let path = PathBuf::from(path.unwrap_or_else(|| "brolga-trace.json".into()));
        let mut timeline = Self {
            process: process::id(),
            path: Some(path::absolute(&path).unwrap_or(path)),
            batch: Vec::new(),
            tracks: BTreeMap::new(),
            track_count: 0,
            totals: BTreeMap::new(),
        };
        let program = env::current_exe().unwrap_or_default();
        timeline.label("process_name", 0, &program.file_name().unwrap_or_default().to_string_lossy());
        timeline
    }

    fn push(&mut self, event: &Value) {
        write!(self.batch, ",\n{event}").expect("a vector accepts every write");
    }

    fn label(&mut self, kind: &str, track: usize, name: &str) {
        self.push(&json!({ "ph": "M", "name": kind, "pid": self.process, "tid": track, "args": { "name": name } }));
    }

    fn queue_track(&mut self, queue: u64, start: i64, end: i64) -> usize {
        let tracks = self.tracks.entry(queue).or_default();
        if let Some((track, busy_until)) = tracks.iter_mut().find(|(_, busy_until)| *busy_until <= start) {
            *busy_until = end;
            return *track;
        }
        let track = FIRST_QUEUE_TRACK + self.track_count;
        self.track_count += 1;
        tracks.push((track, end));
        self.label("thread_name", track, &format!("queue {queue:#x}"));
        track
    }

    fn record(&mut self, span: Span<'_>) {
        let duration = span.end.saturating_sub(span.start);
        let total = self.totals.entry((span.category, span.name.into())).or_default();
        total.count += 1;
        total.nanoseconds = total.nanoseconds.saturating_add(duration);

        let track = match span.track {
            // SAFETY: `gettid` has no preconditions.
            Track::ThisThread => unsafe { libc::syscall(libc::SYS_gettid) as usize },
            Track::Queue(queue) => self.queue_track(queue, span.start, span.end),
        };
        let mut event = json!({
            "ph": "X", "name": span.name, "cat": span.category, "pid": self.process, "tid": track,
            "ts": span.start as f64 / 1e3, "dur": duration as f64 / 1e3,
        });
        event["args"] = span.details.into();
        self.push(&event);
        if self.batch.len() >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let batch = mem::take(&mut self.batch);
        if let Some(path) = self.path.as_ref().filter(|_| !batch.is_empty())
            && let Err(error) = append(path, batch)
        {
            print(&format!("brolga trace: cannot write {}: {error}", path.display()));
            self.path = None;
        }
    }

    fn summary(&self) -> String {
        let place = self.path.as_ref().map_or("no file".into(), |path| path.display().to_string());
        let mut text = format!("brolga trace: process {} is in {place}", self.process);
        for category in ["build", "command", "call"] {
            let mut rows: Vec<_> = self.totals.iter().filter(|((kind, _), _)| *kind == category).collect();
            rows.sort_by_key(|(_, total)| std::cmp::Reverse(total.nanoseconds));
            let milliseconds = |total: &Total| total.nanoseconds as f64 / 1e6;
            let all = rows.iter().fold(0.0, |sum, (_, total)| sum + milliseconds(total));
            text += &format!("\n{all:12.3} ms in {category}s");
            for ((_, name), total) in rows.into_iter().take(SUMMARY_ROWS) {
                text += &format!("\n{:12.3} ms {:8} x {}", milliseconds(total), total.count, name.escape_debug());
            }
        }
        text
    }
}

/// Opens the file anew each time, because a lock is shared with every process that inherits its descriptor.
fn append(path: &path::Path, mut batch: Vec<u8>) -> io::Result<()> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let length = file.metadata()?.len();
    let offset = length.saturating_sub(CLOSING.len() as u64);
    if length == 0 {
        batch[0] = b'[';
    } else {
        let (mut head, mut tail) = ([0; 3], [0; CLOSING.len()]);
        let is_read = file.read_exact_at(&mut head, 0).and_then(|()| file.read_exact_at(&mut tail, offset)).is_ok();
        if !is_read || &head != b"[\n{" || tail != CLOSING {
            return Err(io::Error::other("it holds something other than a trace; remove it or name another file"));
        }
    }
    batch.extend(CLOSING);
    file.write_all_at(&batch, offset).inspect_err(|_| {
        // On a full disk, keep what was there.
        let _ = file.set_len(length).and_then(|()| file.write_all_at(&CLOSING[..(length - offset) as usize], offset));
    })
}
