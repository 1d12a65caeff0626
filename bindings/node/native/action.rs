//! A token and an action, as `src/action.ts` writes them.

use subgrant::{Action, Arguments, Denial, Error, Reason, Verifier};
use subgrant_bindings::{Facts, OwnFiles};

use crate::failure::Fallible;
use crate::frame::{Frame, broken, invalid};

const END: u8 = 0;
const SCOPE: u8 = 1;
const TOOL: u8 = 2;
const TIER: u8 = 3;
const PATHS: u8 = 4;
const PATH_ARGS: u8 = 5;
const RESOLVE_PATHS: u8 = 6;
const NON_RECURSIVE: u8 = 7;
const CLASS: u8 = 8;
const ARGS: u8 = 9;
const LOG_ARGS: u8 = 10;
const COST: u8 = 11;
const CALLER: u8 = 12;
const PROOF: u8 = 13;
const APPROVAL: u8 = 14;
const AT: u8 = 15;
const DRY_RUN: u8 = 16;

#[derive(Default)]
pub struct Call<'a> {
    token: &'a str,
    scope: &'a str,
    facts: Facts<'a>,
    resolve_paths: bool,
    /// They may be large, so they are read last and on the thread that decides.
    unread_arguments: Option<&'a [u8]>,
}

impl<'a> Call<'a> {
    /// Reads all but the arguments. It fills `self` since a `Call` is costly to move.
    #[inline]
    pub fn read(&mut self, bytes: &'a [u8]) -> Result<(), Error> {
        let (mut frame, facts, mut scope) = (Frame(bytes), &mut self.facts, None);
        // Text that is not Unicode is one more malformed token.
        self.token = str::from_utf8(frame.bytes()?).unwrap_or("\u{fffd}");
        loop {
            match frame.byte()? {
                END => break,
                SCOPE => scope = Some(frame.text()?),
                TOOL => facts.tool = Some(frame.text()?.into()),
                TIER => facts.tier = Some(frame.byte()?),
                PATHS => frame.texts(facts.paths.insert(Default::default()))?,
                PATH_ARGS => frame.texts::<String>(facts.path_arguments.insert(Vec::new()))?,
                RESOLVE_PATHS => self.resolve_paths = true,
                NON_RECURSIVE => facts.non_recursive = true,
                CLASS => facts.classes.push((frame.text()?.into(), frame.byte()?)),
                ARGS => self.unread_arguments = Some(frame.bytes()?),
                LOG_ARGS => frame.texts::<String>(&mut facts.log_arguments)?,
                COST => facts.cost = Some(frame.text()?.parse()?),
                CALLER => facts.caller = Some(frame.text()?.into()),
                PROOF => facts.proof = Some(frame.text()?.into()),
                APPROVAL => facts.approval = Some(frame.text()?.into()),
                AT => facts.at = Some(frame.text()?.parse()?),
                DRY_RUN => facts.dry_run = true,
                _ => return Err(broken()),
            }
        }
        self.scope = scope.ok_or_else(|| invalid("action", "it names no scope"))?;
        Ok(())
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
        if let Err(error) = self.read_arguments() {
            let denial = Denial::new(Reason::Argument, error.to_string());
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
