//! The processes of a server or a command, which never outlive cos.
//!
//! The server joins the process group of a small shell, the guard, which waits on a pipe that only cos
//! holds. However cos ends, the kernel closes that pipe, and the guard ends the whole group. What has
//! left the group, and lost its parent too, is found by a mark in the environment that it inherited.

use std::{
    collections::BTreeMap,
    env, io,
    path::Path,
    process::{self, ExitStatus, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    time::UNIX_EPOCH,
};

use async_trait::async_trait;
use cos_engine::ports::process::{Launched, Launcher, Program, Remains, Running};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::watch,
    time::timeout,
};

use crate::limits::{DRAIN_WAIT, STDERR_TAIL_BYTES, STOP_WAIT, SWEEP_WAIT};

const MARK: &str = "STARTED_BY_COS";

/// Its arguments are the mark's name and value. `marked` gives each such process, and the group that it may lead.
/// `sweep` looks again, for what was started meanwhile.
const SWEEP: &str = r#"name=$1 value=$2
marked() {
    if [ -r /proc/self/environ ]; then grep -lsF "$name=$value" /proc/[0-9]*/environ | awk -F/ '{ print $3, "-" $3 }'
    else ps -A -E -ww -o pid= -o command= | awk -v n="$name" -v v="$value" 'index($0, n "=" v) { print $1, "-" $1 }'
    fi
}
sweep() { for round in 1 2 3 4; do found=$(marked); [ -n "$found" ] || break; kill -s KILL -- $found; done; }
"#;

/// `below` are the groups that descendants have started, as `timeout` and `setsid` do. The first pause lets
/// a server leave by itself, now that its input has closed. The second look finds what was started meanwhile.
const GUARD: &str = r#"trap '' HUP INT TERM TTIN TTOU; read -r line
look() { below="$below $(ps -A -o pid= -o ppid= -o pgid= | awk -v guard=$$ '
    { group[$1] = $3; if ($1 == $3) starter[$1] = $2 }
    function end_below(above, leader) {
        for (leader in starter) if (group[starter[leader]] == above && !seen[leader]++) {
            print "-" leader; end_below(leader)
        }
    }
    END { end_below(guard) }')"; }
look; sleep 0.2; kill -s TERM -- $below $(marked) 0; sleep 0.4; look; sweep; kill -s KILL -- $below 0"#;

const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];

pub type Pipes = (ChildStdout, ChildStdin);

pub struct Process {
    guard: Child,
    /// The guard's id. It cannot be reused, because the guard is reaped last.
    group: Pid,
    mark: String,
    server: Child,
    stderr_tail: watch::Receiver<Vec<u8>>,
}

pub struct Processes;

impl Launcher for Processes {
    fn launch(&self, program: &Program) -> io::Result<Launched> {
        let (process, (output, input)) =
            Process::spawn_in(&program.command, &program.env, program.folder.as_deref())?;
        Ok(Launched { input: Box::new(input), output: Box::new(output), process: Box::new(process) })
    }
}

#[async_trait]
impl Running for Process {
    async fn exited(&mut self) -> io::Result<ExitStatus> {
        Process::exited(self).await
    }

    async fn end(self: Box<Self>) -> io::Result<Remains> {
        Process::end(*self).await
    }
}

impl Process {
    pub fn spawn(words: &[String], env: &BTreeMap<String, String>) -> io::Result<(Self, Pipes)> {
        Self::spawn_in(words, env, None)
    }

    fn spawn_in(
        words: &[String],
        env: &BTreeMap<String, String>,
        folder: Option<&Path>,
    ) -> io::Result<(Self, Pipes)> {
        let (program, arguments) = words.split_first().ok_or(io::Error::other("it is empty"))?;
        let mark = new_mark();
        let guard = hunter(GUARD, &mark).spawn()?;
        let group =
            guard.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        let mut server = command(program, group.as_raw_pid());
        if let Some(folder) = folder {
            server.current_dir(folder);
        }
        let mut server = server.args(arguments).envs(env).env(MARK, &mark).spawn()?;
        let pipes = server.stdout.take().zip(server.stdin.take()).zip(server.stderr.take());
        let (pipes, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (tail, stderr_tail) = watch::channel(Vec::new());
        tokio::spawn(keep_tail(stderr, tail));
        Ok((Self { guard, group, mark, server, stderr_tail }, pipes))
    }

    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.server.wait().await
    }

    /// Ends the whole group, as gently as time allows.
    pub async fn end(mut self) -> io::Result<Remains> {
        drop(self.guard.stdin.take());
        let exit = timeout(STOP_WAIT, self.server.wait()).await.ok().transpose()?;
        // The guard goes with its group, perhaps before it has looked for strays.
        timeout(SWEEP_WAIT, hunter("sweep", &self.mark).status()).await.ok().transpose()?;
        // It fails if the guard was quicker and nobody is left.
        if kill_process_group(self.group, Signal::KILL).is_ok() {
            self.guard.wait().await?;
        }
        let closed = async { while self.stderr_tail.changed().await.is_ok() {} };
        timeout(DRAIN_WAIT, closed).await.unwrap_or_default();
        let stderr_tail = String::from_utf8_lossy(&self.stderr_tail.borrow()).trim().to_owned();
        Ok(Remains { exit, stderr_tail })
    }
}

/// No other on this machine is the same, or begins with it.
fn new_mark() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{}.{now}.{}.", process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A shell in a group of its own, which can find the processes that have this mark.
fn hunter(script: &str, mark: &str) -> Command {
    let mut shell = command("/bin/sh", 0);
    shell
        .args(["-c", &[SWEEP, script].concat(), "sh", MARK, mark])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    shell
}

fn command(program: &str, group: i32) -> Command {
    let inherited = INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    let mut command = Command::new(program);
    command.env_clear().envs(inherited).process_group(group);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

async fn keep_tail(mut stderr: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut buffer = [0; 8192];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&buffer[..count]);
            tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
        });
    }
}
