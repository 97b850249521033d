//! Finding an endpoint by its node and service. The endpoint listens at that TCP port, answers each
//! connection with its sealed address, and reads nothing.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ringway::Address;
use ringway::raw::{reserve_standard_descriptors, spawn_with_signals_blocked};
use rustix::net::{Shutdown, shutdown, sockopt};

use super::key::Key;
use crate::log;
use crate::object::Outcome;
use crate::sys::*;

/// How long a host may take to accept a connection, and then to answer. It allows for two lost packets.
const TIMEOUT: Duration = Duration::from_secs(4);
/// How long a client keeps trying for a server that has not started.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(10);
const LONGEST_ANSWER: u64 = 256;

/// Serves a name until it is dropped.
pub struct Service {
    listener: Arc<TcpListener>,
    thread: Option<JoinHandle<()>>,
    process: u32,
}

fn serve(listener: &TcpListener, answer: &[u8]) {
    loop {
        match listener.accept() {
            // The answer fits in any socket's buffer, and a client that has gone needs none.
            Ok((mut client, _)) => drop(client.write_all(answer)),
            // The listener has been shut down.
            Err(error) if error.kind() == ErrorKind::InvalidInput => return,
            Err(_) => thread::sleep(RETRY),
        }
    }
}

impl Service {
    pub fn start(at: SocketAddr, address: &Address) -> Outcome<Service> {
        let answer = Key::load()?.seal(address, at.port());
        let start = || {
            let _reserved = reserve_standard_descriptors();
            let listener = Arc::new(TcpListener::bind(at)?);
            let shared = listener.clone();
            let work = move || serve(&shared, answer.as_bytes());
            Ok(Service {
                listener,
                thread: Some(spawn_with_signals_blocked("ringway-name", work)?),
                process: std::process::id(),
            })
        };
        start().map_err(|it| log::refusal(format_args!("serve the name {at}"), it))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // The child of a `fork` has no thread to end, and must leave its parent's listener alone.
        let thread = self.thread.take();
        if std::process::id() != self.process {
            std::mem::forget(thread);
        } else if shutdown(&self.listener, Shutdown::Both).is_ok() {
            // The thread has printed its panic, if any.
            let _ = thread.map(JoinHandle::join);
        }
    }
}

fn ask(at: SocketAddr) -> io::Result<Vec<u8>> {
    let server = {
        let _reserved = reserve_standard_descriptors();
        TcpStream::connect_timeout(&at, TIMEOUT)?
    };
    // With no server, the kernel may pick the very port and connect the socket to itself. A reset
    // frees that port for the server at once.
    if server.local_addr()? == at {
        sockopt::set_socket_linger(&server, Some(Duration::ZERO))?;
        return Err(ErrorKind::ConnectionRefused.into());
    }
    server.set_read_timeout(Some(TIMEOUT))?;
    let mut answer = Vec::new();
    match server.take(LONGEST_ANSWER).read_to_end(&mut answer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Err(ErrorKind::TimedOut.into()),
        outcome => outcome.map(|_| answer),
    }
}

/// A client's search for a name.
#[derive(Clone, Copy)]
pub struct Lookup {
    pub at: SocketAddr,
    /// When the host first and last said that nothing listens there.
    refused: Option<[Instant; 2]>,
    pub has_failed: bool,
}

impl Lookup {
    pub fn new(at: SocketAddr) -> Lookup {
        Lookup {
            at,
            refused: None,
            has_failed: false,
        }
    }

    /// Asks once. The error is `FI_EAGAIN` while the server may yet start.
    pub fn advance(&mut self) -> Outcome<Address> {
        if self.refused.is_some_and(|[_, last]| last.elapsed() < RETRY) {
            return Err(FI_EAGAIN);
        }
        let (at, now) = (self.at, Instant::now());
        // A program that stopped asking, and now asks again, starts anew.
        let earlier = self
            .refused
            .take()
            .filter(|[_, last]| now - *last < PATIENCE);
        let first = earlier.map_or(now, |[first, _]| first);
        let found = match ask(at) {
            Ok(answer) => Key::load().and_then(|mut key| key.open(&answer, at.port())),
            Err(error)
                if error.kind() == ErrorKind::ConnectionRefused && now - first < PATIENCE =>
            {
                self.refused = Some([first, now]);
                return Err(FI_EAGAIN);
            }
            Err(error) => Err(log::refusal(
                format_args!("find an endpoint at {at}"),
                error,
            )),
        };
        self.has_failed = found.is_err();
        found
    }
}
