//! Makes a gateway from the command line and the environment.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::Context;
use subgrant::text::printable;
use subgrant::{Keyring, Verifier};
use subgrant_gateway::{Catalog, Gateway};
use subgrant_host::{Home, Paths};

/// How soon a running gateway notices that its keyring or catalog has changed.
const RELOAD_EVERY: Duration = Duration::from_millis(250);

/// How calls are decided on this machine.
#[derive(clap::Args)]
pub struct LocalArgs {
    /// The TOML file that states each tool's scope, tier, paths and cost
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// This verifier's name, for audience caveats, proofs and approvals
    #[arg(long, value_name = "NAME")]
    audience: Option<String>,
    /// Deny a token unless it is bound from its root down
    #[arg(long)]
    require_bound: bool,
    /// Deny a token unless all its agents are registered
    #[arg(long)]
    require_registered: bool,
}

/// How calls are decided, on this machine or another.
#[derive(clap::Args)]
pub struct GatewayArgs {
    #[command(flatten)]
    local: LocalArgs,
    /// Ask the `subgrant serve` at this URL, whose catalog applies; no keyring is needed here
    #[arg(long, value_name = "URL", conflicts_with = "LocalArgs")]
    verifier: Option<String>,
}

impl GatewayArgs {
    /// A gateway that follows changes to its keyring and catalog for as long as the process runs.
    pub fn open(&self) -> anyhow::Result<Gateway> {
        if self.verifier.is_some() { self.open_for_one_call() } else { self.local.open(None) }
    }

    /// A gateway that reads its files once.
    pub fn open_for_one_call(&self) -> anyhow::Result<Gateway> {
        let home = Home::from_env()?;
        match &self.verifier {
            Some(url) => Ok(Gateway::remote(url, home.paths()?)?),
            None => Ok(self.local.load(&home, None)?.0),
        }
    }
}

impl LocalArgs {
    /// A gateway that follows changes to its keyring and catalog for as long as the process runs.
    /// No call may touch the file `secret`.
    pub fn open(&self, secret: Option<&Path>) -> anyhow::Result<Gateway> {
        let home = Home::from_env()?;
        let keyring_file = home.keyring_file();
        let keyring_watch = Watch::new(keyring_file.path().into());
        let catalog_watch = self.catalog.clone().map(Watch::new);
        let (gateway, keyring) = self.load(&home, secret)?;
        keyring_watch.on_change(move |_| Ok(keyring_file.reload(&keyring)?));
        if let Some(watch) = catalog_watch {
            let gateway = gateway.clone();
            watch.on_change(move |path| {
                gateway.set_catalog(Catalog::load(path)?);
                Ok(())
            });
        }
        Ok(gateway)
    }

    fn load(&self, home: &Home, secret: Option<&Path>) -> anyhow::Result<(Gateway, Keyring)> {
        let catalog = self.catalog.as_deref().map(Catalog::load).transpose()?;
        let keyring = home
            .keyring_file()
            .load()
            .context("no keyring to verify with (`subgrant mint` makes one)")?;
        let verifier = self.audience.iter().fold(home.verifier(&keyring)?, Verifier::audience);
        let verifier = if self.require_bound { verifier.require_bound() } else { verifier };
        let verifier =
            if self.require_registered { verifier.require_registered() } else { verifier };
        // An agent that could write the catalog would state its own tier and cost.
        let paths = self
            .catalog
            .as_deref()
            .into_iter()
            .chain(secret)
            .try_fold(home.paths()?, Paths::protect)?;
        Ok((Gateway::new(verifier, catalog.unwrap_or_else(Catalog::none), paths), keyring))
    }
}

/// A file, and how it looked before it was last read.
struct Watch {
    path: PathBuf,
    seen: Option<[i64; 4]>,
}

impl Watch {
    fn new(path: PathBuf) -> Self {
        Self { seen: stamp(&path), path }
    }

    fn on_change(mut self, reload: impl Fn(&Path) -> anyhow::Result<()> + Send + 'static) {
        thread::spawn(move || {
            let mut complaint = None;
            loop {
                thread::sleep(RELOAD_EVERY);
                let now = stamp(&self.path);
                // A failure may pass with no change to the file, so it is tried again.
                if std::mem::replace(&mut self.seen, now) == now && complaint.is_none() {
                    continue;
                }
                let failure = reload(&self.path).err().map(|error| format!("{error:#}"));
                match &failure {
                    None => note(&format!("reloaded {}", self.path.display())),
                    Some(why) if failure != complaint => {
                        note(&format!("{why}; the last good version stays in use"))
                    }
                    Some(_) => {}
                }
                complaint = failure;
            }
        });
    }
}

fn stamp(path: &Path) -> Option<[i64; 4]> {
    use std::os::unix::fs::MetadataExt;
    let file = fs::metadata(path).ok()?;
    Some([file.ino().cast_signed(), file.size().cast_signed(), file.ctime(), file.ctime_nsec()])
}

/// Writes a line to standard error.
pub fn note(line: &str) {
    crate::output::note(format_args!("subgrant: {}", printable(line)));
}
