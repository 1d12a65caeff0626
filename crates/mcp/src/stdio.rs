//! The proxy around a server that runs as a child process.
//!
//! One thread blocks on each direction. A call is too short for an async runtime's hand-overs.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use subgrant::Reason;
use subgrant::text::{holds_credential, quote};

use crate::answer::FromServer;
use crate::lines::{self, Lines, TooLong};
use crate::policy::{Awaited, Policy};
use crate::stop::{Stop, withheld};
use crate::waiting::{Ticket, Waiting};
use crate::{Agent, Error, Message, Rejected, limits, raw, rpc};

/// How long a server may take to exit once its input is closed and it owes no answer.
const EXIT_GRACE: Duration = Duration::from_secs(3);
const EXIT_POLL: Duration = Duration::from_millis(5);

/// Starts `command` and stands between it and the client on standard input and output, until one
/// of them ends.
///
/// # Errors
/// If the server cannot be started, or ends before the client does.
pub fn wrap(agent: Agent, command: Command) -> Result<(), Error> {
    let (mut server, input, output) = Server::start(command)?;
    let proxy = Arc::new(Proxy {
        policy: Policy::new(agent.gateway.clone()),
        waiting: Waiting::default(),
        agent,
    });
    let (ended, endings) = mpsc::channel();
    let (requests, requests_ended) = (Arc::clone(&proxy), ended.clone());
    thread::spawn(move || {
        let mut input = input;
        // Said before `input` closes, so that the server's exit is not taken for a crash.
        requests_ended.send(requests.relay_requests(&mut input))
    });
    let answers = Arc::clone(&proxy);
    thread::spawn(move || ended.send(answers.relay_answers(output)));

    let first = endings.recv().unwrap_or(Ok(Side::Server))?;
    // A client that has closed its input still gets the answers that it is owed.
    while first == Side::Client
        && endings.recv_timeout(EXIT_GRACE).is_err_and(|error| error == RecvTimeoutError::Timeout)
        && !proxy.waiting.tickets().is_empty()
    {}
    let why = match server.stop() {
        Some(status) => format!("the server has ended ({status})"),
        None => "the server has ended".to_owned(),
    };
    let unanswered = proxy.fail_all(&why)?;
    if first == Side::Client && unanswered == 0 { Ok(()) } else { Err(Error::Server(why)) }
}

/// The side that ended.
#[derive(PartialEq, Clone, Copy)]
enum Side {
    Client,
    Server,
}

struct Proxy {
    policy: Policy,
    waiting: Waiting<Awaited>,
    agent: Agent,
}

impl Proxy {
    fn relay_requests(&self, server: &mut impl Write) -> io::Result<Side> {
        for screened in lines::from_client() {
            match self.decide(screened) {
                Ok(message) if lines::write(&mut *server, message.text()).is_err() => {
                    return Ok(Side::Server);
                }
                Err(stop) if !stop.is_one_way => lines::to_client(&stop.answer)?,
                _ => {}
            }
        }
        Ok(Side::Client)
    }

    fn decide(&self, screened: Result<Message, Rejected>) -> Result<Message, Stop> {
        let message = screened.map_err(|rejected| {
            let caller = self.agent.caller(|_| Vec::new());
            self.policy.reject(&caller, rejected)
        })?;
        let caller = self.agent.caller(|token| message.calls(token));
        self.policy.pass(&caller, &self.waiting, &message).map(|_| message)
    }

    fn relay_answers(&self, server: ChildStdout) -> io::Result<Side> {
        let mut lines = Lines::new(server, limits::RESPONSE_BYTES);
        while let Some(line) = lines.next() {
            match line {
                Ok(line) => self.relay(&raw::one_line(&raw::text(line)))?,
                // There is no telling which request it answered.
                Err(TooLong) => drop(self.fail_all(limits::RESPONSE_TOO_LONG)?),
            }
        }
        Ok(Side::Server)
    }

    fn relay(&self, text: &str) -> io::Result<()> {
        let Some(message) = FromServer::parse(text) else { return Ok(()) };
        let Some(id) = &message.answers else { return self.relay_unasked(text) };
        let Some(ticket) = self.waiting.ticket(id) else { return Ok(()) };
        self.withhold_unless_heard(&ticket)?;
        let Some(awaited) = self.waiting.take(&ticket) else { return Ok(()) };
        lines::write_with(io::stdout().lock(), |line| self.policy.answer(message, &awaited, line))
    }

    /// A notification or a request of the server's own. Once these are dropped, an answer that
    /// depends on one would never come, so the client is told now.
    fn relay_unasked(&self, text: &str) -> io::Result<()> {
        if self.policy.check_hearing(&self.agent.token(), &self.waiting).is_ok() {
            return lines::to_client(text);
        }
        self.waiting.tickets().iter().try_for_each(|ticket| self.withhold_unless_heard(ticket))
    }

    /// Gives a request up unless the token that sent it stands, or has expired and been renewed.
    fn withhold_unless_heard(&self, ticket: &Ticket) -> io::Result<()> {
        let sender = self.waiting.inspect(ticket, |awaited| awaited.caller.token.clone());
        let Some(sender) = sender else { return Ok(()) };
        let hearing = match self.policy.check_hearing(&sender, &self.waiting) {
            Err(refusal) if refusal.reason == Some(Reason::Expired) => {
                self.policy.check_hearing(&self.agent.token(), &self.waiting)
            }
            hearing => hearing,
        };
        match hearing {
            Err(refusal) if self.waiting.abandon(ticket) => {
                self.policy.audit_withholding(&sender);
                lines::to_client(&withheld(Some(&ticket.id), &refusal))
            }
            _ => Ok(()),
        }
    }

    /// Answers every waiting request with an error, and says how many there were.
    fn fail_all(&self, why: &str) -> io::Result<usize> {
        let mut failed = self.waiting.tickets();
        failed.retain(|ticket| self.waiting.abandon(ticket));
        failed
            .iter()
            .try_for_each(|ticket| lines::to_client(&rpc::failure(Some(&ticket.id), why)))?;
        Ok(failed.len())
    }
}

/// A server's process. It does not outlive this value.
pub(crate) struct Server(Child);

impl Server {
    /// Starts it with none of Subgrant's variables, and no other that holds a credential.
    pub(crate) fn start(mut command: Command) -> Result<(Self, ChildStdin, ChildStdout), Error> {
        let is_secret = |text: &OsStr| holds_credential(&text.to_string_lossy());
        let program = quote(&command.get_program().to_string_lossy());
        let failure = |why: String| Error::Server(format!("cannot start {program}: {why}"));
        if command.get_args().any(is_secret) {
            return Err(failure("an argument holds a token or key".into()));
        }
        for (name, value) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"SUBGRANT_") || is_secret(&value) {
                command.env_remove(name);
            }
        }
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| failure(error.to_string()))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        // Through the usual 64 KiB, a large result spends its time waking each side in turn.
        // Where the system allows no more, that will do.
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&output, 512 << 10).ok();
        Ok((Self(child), input, output))
    }

    /// Waits a little for it to exit, and gives its status if it does.
    fn stop(&mut self) -> Option<ExitStatus> {
        let deadline = Instant::now() + EXIT_GRACE;
        loop {
            match self.0.try_wait() {
                Ok(None) if Instant::now() < deadline => thread::sleep(EXIT_POLL),
                status => return status.ok().flatten(),
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if it is gone already.
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
