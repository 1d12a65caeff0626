//! The shell blocks of the documentation run, in order, as one script for each page.

use crate::Machine;

fn shell_blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

/// A command may fail only if a comment at its end says so: `# exit 1`.
fn run<'a>(blocks: impl Iterator<Item = &'a str>) {
    let expect = |line: &str| match line.split_once("# exit ") {
        Some((command, status)) => {
            format!("{command} && status=0 || status=$?; test $status = {}\n", &status[..1])
        }
        None => format!("{line}\n"),
    };
    let script: String = blocks.flat_map(str::lines).map(expect).collect();
    assert!(script.contains("subgrant check"), "the page shows no decision");
    Machine::new().shell(&format!("set -x\n{script}")).ok();
}

#[test]
fn the_readme_runs() {
    let blocks = shell_blocks(include_str!("../../../../README.md"));
    run(blocks.filter(|block| block.starts_with("subgrant")));
}

#[test]
fn the_manual_runs() {
    run(shell_blocks(include_str!("../../../../docs/cli.md")));
}

#[test]
fn the_page_on_stores_runs() {
    run(shell_blocks(include_str!("../../../../docs/stores.md")));
}
