//! The flags that describe an action. Every command reads them here, so that a proof, an approval
//! or a receipt is for the very action that `check` decides.

use subgrant::{Action, Amount, Arguments, Denial, Reason, Token, limits};
use subgrant_host::{Paths, read_file};

#[derive(clap::Args)]
#[group(id = "action")]
#[command(next_help_heading = "Action", allow_negative_numbers = true)]
pub struct ActionArgs {
    /// What is attempted
    #[arg(long)]
    scope: String,
    /// How risky it is
    #[arg(long, value_name = "N")]
    tier: Option<u8>,
    /// A path that it touches (repeat)
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// It touches no path
    #[arg(long, conflicts_with = "paths")]
    no_paths: bool,
    /// It does not reach into the directories that it names
    #[arg(long)]
    non_recursive: bool,
    /// Its level in a class of data: pii=2 (repeat)
    #[arg(long = "class", value_name = "NAME=N", value_parser = parse_class)]
    classes: Vec<(String, u8)>,
    /// Its arguments, as a JSON object
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// Read its arguments from this JSON file
    #[arg(long = "args-file", value_name = "FILE", conflicts_with = "args", value_parser = read)]
    args_from_file: Option<String>,
    /// What it costs: 0.25
    #[arg(long, value_name = "AMOUNT")]
    cost: Option<Amount>,
    /// The name of the verifier that decides it
    #[arg(long, value_name = "NAME")]
    pub audience: Option<String>,
}

/// An action with its arguments parsed and its paths resolved.
pub struct Resolved<'a> {
    flags: &'a ActionArgs,
    paths: Vec<String>,
    arguments: Option<Arguments>,
}

impl ActionArgs {
    /// Denies arguments that readers could disagree on, and paths that `paths` refuses.
    pub fn resolve(&self, paths: &Paths) -> Result<Resolved<'_>, Denial> {
        let arguments = self.args.as_ref().or(self.args_from_file.as_ref());
        let arguments = arguments.map(|json| json.parse::<Arguments>()).transpose();
        let arguments =
            arguments.map_err(|error| Denial::new(Reason::Argument, format!("--args: {error}")))?;
        let paths = paths.for_action(&self.paths, !self.non_recursive)?;
        Ok(Resolved { flags: self, paths, arguments })
    }

    /// The action as it was typed, for the record of a refusal.
    pub fn unresolved(&self) -> Resolved<'_> {
        Resolved { flags: self, paths: self.paths.clone(), arguments: None }
    }

    /// The verifier's name as proofs and approvals give it: empty if it has none.
    pub fn audience_name(&self) -> &str {
        self.audience.as_deref().unwrap_or_default()
    }
}

impl Resolved<'_> {
    /// Denies an argument that a rule of `token` takes for a path, and that `paths` protects.
    pub fn guard_ruled(&self, paths: &Paths, token: &Token) -> Result<(), Denial> {
        let ActionArgs { scope, non_recursive, .. } = self.flags;
        let guard = |arguments| paths.guard_ruled(token, scope, arguments, !non_recursive);
        self.arguments.iter().try_for_each(guard)
    }

    pub fn action(&self) -> Action<'_> {
        let flags = self.flags;
        let mut action = Action::new(&flags.scope);
        if flags.no_paths || !self.paths.is_empty() {
            action = action.paths(&self.paths);
        }
        if flags.non_recursive {
            action = action.non_recursive();
        }
        for (name, level) in &flags.classes {
            action = action.class(name, *level);
        }
        action = flags.tier.into_iter().fold(action, Action::tier);
        action = flags.cost.into_iter().fold(action, Action::cost);
        self.arguments.iter().fold(action, Action::arguments)
    }
}

fn read(file: &str) -> Result<String, subgrant_host::Error> {
    read_file(file.as_ref(), limits::JSON_BYTES).map(|json| json.to_string())
}

/// Reads `pii=2`.
pub fn parse_class(text: &str) -> Result<(String, u8), &'static str> {
    text.split_once('=')
        .and_then(|(name, level)| Some((name.trim().to_owned(), level.trim().parse().ok()?)))
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write a name and a level from 0 to 255, like pii=2")
}
