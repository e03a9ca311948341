//! A child process that dies with its test, and whose output is shown if the test fails.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};

use super::until;

const LINES_SHOWN: usize = 60;

/// The built binary, started in `dir`.
pub fn smsluice(dir: &Path, arguments: &[&str]) -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_smsluice"));
    Process::spawn(command.args(arguments).current_dir(dir).env_remove("SMSLUICE_PASSWORD"))
}

pub struct Process {
    name: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let name = format!("{command:?}");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{name}: {error}"));
        let stdout = Capture::of(child.stdout.take().unwrap());
        let stderr = Capture::of(child.stderr.take().unwrap());
        Self { name, child, stdout, stderr }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Writes a line to its standard input.
    pub fn tell(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits for a line of standard output that holds `part`.
    #[track_caller]
    pub fn line_with(&self, part: &str) -> String {
        let line = until(&format!("a line with {part:?}"), || {
            let ended = self.stdout.reader.is_finished();
            let line = self.stdout().lines().find(|line| line.contains(part)).map(String::from);
            (ended || line.is_some()).then_some(line)
        });
        let Some(line) = line else { panic!("the output ended without {part:?}") };
        line
    }

    /// Where a node says that it listens for "SMPP", "HTTP" or "admin".
    #[track_caller]
    pub fn listener(&self, name: &str) -> std::net::SocketAddr {
        let line = self.line_with("SMSluice is running");
        let (_, rest) = line.split_once(&format!(" {name} on ")).expect("the line names it");
        rest.split(',').next().unwrap().parse().unwrap()
    }

    /// Waits for the process and its output to end. `None` if a signal ended it.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = until("the process to exit", || self.child.try_wait().unwrap());
        let readers = [&self.stdout.reader, &self.stderr.reader];
        until("its output to end", || readers.iter().all(|r| r.is_finished()).then_some(()));
        status.code()
    }

    /// Waits for it to exit with 0, and returns its standard output.
    #[track_caller]
    pub fn success(mut self) -> String {
        assert_eq!(self.exit_code(), Some(0));
        self.stdout()
    }

    /// Waits for it to exit with 1, and returns its standard error.
    #[track_caller]
    pub fn failure(mut self) -> String {
        assert_eq!(self.exit_code(), Some(1));
        self.stderr()
    }

    /// Signals the process, which must still be running, and returns its exit code.
    #[track_caller]
    pub fn end_with(&mut self, signal: Signal) -> Option<i32> {
        assert_eq!(self.child.try_wait().unwrap(), None, "it had already exited");
        kill_process(self.pid(), signal).unwrap();
        self.exit_code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("---- {}", self.name);
            for text in [self.stdout(), self.stderr()] {
                let skipped = text.lines().count().saturating_sub(LINES_SHOWN);
                text.lines().skip(skipped).for_each(|line| eprintln!("{line}"));
            }
        }
    }
}

/// A pipe rather than a file, so that a limit on file size does not touch it.
struct Capture {
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let text = Arc::new(Mutex::new(String::new()));
        let shared = Arc::clone(&text);
        let reader = thread::spawn(move || {
            for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
                shared.lock().unwrap().extend([&*String::from_utf8_lossy(&line), "\n"]);
            }
        });
        Self { text, reader }
    }

    fn text(&self) -> String {
        self.text.lock().unwrap().clone()
    }
}
