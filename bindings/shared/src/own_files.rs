//! Decides a call to a tool in this process, on the files that it would really reach.

use std::path::PathBuf;

use subgrant::{Arguments, Decision, Denial, Verified, Verifier};
use subgrant_host::{Error, Home, Paths};

use crate::Facts;

/// What no guarded tool may reach, besides `SUBGRANT_HOME` and the verifier's store.
#[derive(Default)]
pub struct OwnFiles(pub Vec<PathBuf>);

impl OwnFiles {
    /// Resolves the paths of an action, and decides it. A path that cannot be resolved is the
    /// agent's doing, so it is denied and audited like any other call.
    ///
    /// # Errors
    /// If one of Subgrant's own files has no real path.
    pub fn authorize(
        &self,
        verifier: &Verifier,
        token: &str,
        scope: &str,
        mut facts: Facts<'_>,
    ) -> Result<Decision, Error> {
        let verified = match verifier.verify(token) {
            Ok(verified) => verified,
            Err(denial) => return Ok(Err(verifier.refuse(token, &facts.action(scope), denial))),
        };
        if facts.path_arguments.is_some() {
            facts.paths.get_or_insert_default();
        }
        if !facts.names_paths() && !verified.confines_arguments(scope) {
            return Ok(verifier.check(&verified, &facts.action(scope)));
        }
        if let Err(denial) = verifier.screen(&verified, &facts.action(scope)) {
            return Ok(Err(denial));
        }
        // `open` takes `~` for a folder's name, and other tools for a home directory.
        let paths = self.protected(verifier)?.user_home(None);
        Ok(match resolve(&paths, &verified, scope, &mut facts) {
            Ok(()) => verifier.check(&verified, &facts.action(scope).resolver(&paths.resolver())),
            Err(denial) => Err(verifier.refuse(token, &facts.action(scope), denial)),
        })
    }

    /// Found anew for each call, since a link to one of them may have moved.
    fn protected(&self, verifier: &Verifier) -> Result<Paths, Error> {
        let paths =
            Home::from_env().map_or_else(|_| Ok(Paths::of_this_process()), |home| home.paths())?;
        let paths = paths.protect_store(verifier.store().and_then(|store| store.file()))?;
        self.0.iter().try_fold(paths, |paths, file| paths.protect(file))
    }
}

/// Puts real paths in `facts`, unless one of them, or one that a rule names, is protected.
fn resolve(
    paths: &Paths,
    token: &Verified,
    scope: &str,
    facts: &mut Facts<'_>,
) -> Result<(), Denial> {
    let (recursive, none) = (!facts.non_recursive, Arguments::default());
    let arguments = facts.arguments.as_ref().unwrap_or(&none);
    if token.confines_arguments(scope) {
        paths.guard_ruled(token.token(), scope, arguments, recursive)?;
    }
    let real = match (&facts.path_arguments, &facts.paths) {
        (Some(names), _) => paths.of_arguments(arguments, names, recursive)?,
        (None, Some(given)) => paths.for_action(given, recursive)?,
        (None, None) => return Ok(()),
    };
    facts.paths = Some(real.into_iter().map(Into::into).collect());
    Ok(())
}
