//! The commands in the manual run, and print what it shows.

use crate::{example, shipped};

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn its_commands_print_what_it_shows() {
    for name in ["docs/audit.md", "docs/replay.md"] {
        let (machine, page) = (example(), shipped(name));
        for list in blocks(&page, "toml") {
            machine.write("refund.toml", list);
        }
        let output = machine.shell(&blocks(&page, "sh").collect::<String>()).ok();
        assert!(blocks(&page, "text").count() > 0);
        for shown in blocks(&page, "text") {
            assert!(
                output.contains(shown.trim_end()),
                "{name} shows\n{shown}\nin place of\n{output}"
            );
        }
    }
}
