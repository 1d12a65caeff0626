//! A token and an action, as `src/action.ts` writes them.

use subgrant::{Action, Arguments, Denial, Error, Reason, Verifier};
use subgrant_bindings::{Facts, OwnFiles};

use crate::failure::Fallible;
use crate::frame::{Frame, broken};

const END: u8 = 0;
const TOOL: u8 = 1;
const TIER: u8 = 2;
const PATHS: u8 = 3;
const PATH_ARGS: u8 = 4;
const RESOLVE_PATHS: u8 = 5;
const NON_RECURSIVE: u8 = 6;
const CLASS: u8 = 7;
const ARGS: u8 = 8;
const LOG_ARGS: u8 = 9;
const COST: u8 = 10;
const CALLER: u8 = 11;
const PROOF: u8 = 12;
const APPROVAL: u8 = 13;
const AT: u8 = 14;
const DRY_RUN: u8 = 15;
const UNREADABLE: u8 = 16;

#[derive(Default)]
pub struct Call<'a> {
    token: &'a str,
    scope: &'a str,
    facts: Facts<'a>,
    resolve_paths: bool,
    /// They may be large, so they are read last and on the thread that decides.
    unread_arguments: Option<&'a [u8]>,
    /// Why JavaScript could not even write the arguments.
    unreadable: Option<&'a str>,
}

impl<'a> Call<'a> {
    /// Reads all but the arguments. It fills `self` since a `Call` is costly to move.
    #[inline]
    pub fn read(&mut self, bytes: &'a [u8]) -> Result<(), Error> {
        let (mut frame, facts) = (Frame(bytes), &mut self.facts);
        // Text that is not Unicode is one more malformed token.
        self.token = simdutf8::basic::from_utf8(frame.bytes()?).unwrap_or("\u{fffd}");
        self.scope = frame.text()?;
        loop {
            match frame.byte()? {
                END => return Ok(()),
                TOOL => facts.tool = Some(frame.text()?.into()),
                TIER => facts.tier = Some(frame.byte()?),
                PATHS => {
                    let paths = facts.paths.get_or_insert_default();
                    frame.each_text(|path| paths.push(path.into()))?;
                }
                PATH_ARGS => {
                    let names = facts.path_arguments.get_or_insert_default();
                    frame.each_text(|name| names.push(name.into()))?;
                }
                RESOLVE_PATHS => self.resolve_paths = true,
                NON_RECURSIVE => facts.non_recursive = true,
                CLASS => facts.classes.push((frame.text()?.into(), frame.byte()?)),
                ARGS => self.unread_arguments = Some(frame.bytes()?),
                LOG_ARGS => frame.each_text(|name| facts.log_arguments.push(name.into()))?,
                COST => facts.cost = Some(frame.text()?.parse()?),
                CALLER => facts.caller = Some(frame.text()?.into()),
                PROOF => facts.proof = Some(frame.text()?.into()),
                APPROVAL => facts.approval = Some(frame.text()?.into()),
                AT => facts.at = Some(frame.text()?.parse()?),
                DRY_RUN => facts.dry_run = true,
                UNREADABLE => self.unreadable = Some(frame.text()?),
                _ => return Err(broken()),
            }
        }
    }

    /// Whether deciding it means following paths on a disk.
    pub fn resolves_paths(&self, verifier: &Verifier) -> bool {
        let confined =
            || verifier.verify(self.token).is_ok_and(|token| token.confines_arguments(self.scope));
        self.resolve_paths && (self.facts.names_paths() || confined())
    }

    /// The denial, if there is one. Arguments that cannot be read are the agent's doing, so they
    /// are denied and audited like any other call.
    #[inline]
    pub fn decide(&mut self, verifier: &Verifier, own: &OwnFiles) -> Fallible<Option<Denial>> {
        let unread = self.read_arguments().err().map(|error| error.to_string());
        if let Some(why) = unread.as_deref().or(self.unreadable) {
            let denial = Denial::new(Reason::Argument, why);
            return Ok(Some(verifier.refuse(self.token, &self.facts.action(self.scope), denial)));
        }
        Ok(if self.resolve_paths {
            own.authorize(verifier, self.token, self.scope, std::mem::take(&mut self.facts))?.err()
        } else {
            verifier.authorize(self.token, &self.facts.action(self.scope)).err()
        })
    }

    #[inline]
    fn read_arguments(&mut self) -> Result<(), Error> {
        if let Some(bytes) = self.unread_arguments {
            self.facts.arguments = Some(Arguments::try_from(Frame(bytes).value()?)?);
        }
        Ok(())
    }
}

/// Lends out the token and the action in a frame, for anything but a decision.
pub fn with_action<T>(
    bytes: &[u8],
    then: impl FnOnce(&str, &Action<'_>) -> Fallible<T>,
) -> Fallible<T> {
    let mut call = Call::default();
    call.read(bytes)?;
    call.read_arguments()?;
    then(call.token, &call.facts.action(call.scope))
}
