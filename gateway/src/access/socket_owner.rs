//! Whether the far end of a loopback connection belongs to the user that this process runs as.

use std::{
    fs, io,
    net::{IpAddr, SocketAddr},
    process::{Command, Stdio},
};

use cos_engine::log::files::if_present;

pub fn is_this_user(theirs: SocketAddr, ours: SocketAddr) -> io::Result<bool> {
    let user = rustix::process::geteuid().as_raw().to_string();
    if cfg!(target_os = "linux") { by_proc(theirs, ours, &user) } else { by_lsof(theirs, ours, &user) }
}

fn by_proc(theirs: SocketAddr, ours: SocketAddr, user: &str) -> io::Result<bool> {
    const ESTABLISHED: &str = "01";
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for line in if_present(fs::read_to_string(table))?.unwrap_or_default().lines() {
            // A socket that its process has closed is listed as root's, so only a live one counts.
            if let [_, local, remote, ESTABLISHED, _, _, _, owner, ..] =
                line.split_whitespace().collect::<Vec<_>>()[..]
                && (proc_address(local), proc_address(remote)) == (Some(theirs), Some(ours))
            {
                return Ok(owner == user);
            }
        }
    }
    Ok(false)
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn proc_address(text: &str) -> Option<SocketAddr> {
    let (ip, port) = text.split_once(':')?;
    let word = |at| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&bytes[..])
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

fn by_lsof(theirs: SocketAddr, ours: SocketAddr, user: &str) -> io::Result<bool> {
    let sockets = format!("-iTCP:{}", theirs.port());
    let listed = Command::new("lsof")
        .args(["-nP", "-Fn", "-a", "-u", user, &sockets])
        .stdin(Stdio::null())
        .output()?;
    let wanted = format!("n{theirs}->{ours}");
    Ok(String::from_utf8_lossy(&listed.stdout).lines().any(|line| line == wanted))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_is_its_makers_and_nobody_elses() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (theirs, ours) = (client.local_addr().unwrap(), client.peer_addr().unwrap());
        let me = rustix::process::geteuid().as_raw();
        let ways: &[fn(_, _, &str) -> _] =
            if cfg!(target_os = "linux") { &[by_proc, by_lsof] } else { &[by_lsof] };

        for belongs_to in ways {
            assert!(belongs_to(theirs, ours, &me.to_string()).expect("this test needs lsof"));
            assert!(!belongs_to(theirs, ours, &(me + 1).to_string()).unwrap());
        }
        drop(client);
        assert!(!is_this_user(theirs, ours).unwrap());
    }
}
