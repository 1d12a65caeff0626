//! The commands in docs/mcp.md.

use std::fs;

use crate::harness::*;
use crate::support::Machine;

#[test]
fn the_manuals_commands_do_what_it_says() {
    let machine = Machine::new();
    machine.write("app/a.txt", "");
    machine.write(
        "filesystem.toml",
        fs::read(repository("examples/catalogs/filesystem.toml")).unwrap(),
    );
    let page = fs::read_to_string(repository("docs/mcp.md")).unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let script =
        format!("SERVER='node {}'\n{}", package("server-filesystem"), String::from_iter(blocks));

    assert_eq!(outcome(&machine.shell(&script).json()["result"]), "scope");
    let draft = fs::read_to_string(machine.work().join("draft.toml")).unwrap();
    assert!(draft.contains("[tools.write_file]"));
}
