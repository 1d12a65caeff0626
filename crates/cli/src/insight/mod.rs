//! The commands that show what tokens did and could do.

mod effective;
mod replay;
mod rows;
mod suggest;
mod trace;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use subgrant_trace::Page;

#[derive(clap::Subcommand)]
pub enum Command {
    Trace(trace::Args),
    Effective(effective::Args),
    Replay(replay::Args),
    Suggest(suggest::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Trace(args) => args.run(),
            Self::Effective(args) => args.run(),
            Self::Replay(args) => args.run(),
            Self::Suggest(args) => args.run(),
        }
    }
}

#[derive(clap::Args)]
struct PageFile {
    /// Also write a self-contained page that plays the events
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl PageFile {
    /// The file, if one is asked for. `trace --html audit.jsonl` is an easy slip, and must not
    /// replace the log, so only an earlier page is ever overwritten.
    fn path(&self) -> anyhow::Result<Option<&Path>> {
        if let Some(path) = self.html.as_ref().filter(|path| path.is_file()) {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            ensure!(
                extension == "html" || extension == "htm" || path.metadata()?.len() == 0,
                "--html would replace {}, which is not an .html file",
                path.display()
            );
        }
        Ok(self.html.as_deref())
    }
}

/// A page shows what the log does, so it is as private as the log.
fn write_page(page: &Page, path: &Path) -> anyhow::Result<()> {
    std::fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)
        .and_then(|mut file| file.write_all(page.to_html().as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
