//! Input past a stated limit is refused with its cause, in little memory and processor time.

use crate::{LEAD, Machine, Outcome};

/// In KiB of address space, and in seconds.
const CAPS: &str = "ulimit -v 400000; ulimit -t 20";

/// Runs each script under the caps; it must end with that status and those words.
#[track_caller]
fn expect(rows: &[(&str, i32, &str)]) {
    let m = Machine::new();
    let token = m.mint(LEAD);
    m.write("token", &token);
    m.write("schema", "{}");
    m.write("report", m.run("report sign --task t --payload 1", &token).ok());
    let prelude = format!(
        r#"{CAPS}
        endless() {{ printf %s "$1"; yes "$2" | tr -d '\n'; }}
        many() {{ yes -- "$2" | head -n "$1" | tr '\n' "${{3:- }}"; }}
        verify() {{ subgrant report verify --token-file token --hop {} --task t "$@"; }}"#,
        m.hop_id(&token)
    );
    for (script, status, words) in rows {
        println!("{script}");
        let mut bash = m.program("bash");
        let outcome = Outcome::of(bash.args(["-c", &format!("{prelude}\n{script}")]), "");
        outcome.ends(*status, words);
        assert!(outcome.stdout.len() + outcome.stderr.len() < 1_000, "{outcome:#?}");
    }
}

#[test]
fn tokens_and_keys() {
    expect(&[
        ("yes | subgrant check --scope Read", 1, "longer than 65536 bytes"),
        ("yes | subgrant delegate --agent a", 1, "longer than 65536 bytes"),
        ("subgrant inspect --token-file /dev/zero", 1, "longer than 65536 bytes"),
        ("subgrant effective /dev/zero", 1, "longer than 65536 bytes"),
        ("subgrant mcp --token-file /dev/zero -- cat", 1, "longer than 65536 bytes"),
        ("echo subg1_$(many 4000 A A) | subgrant inspect", 1, "8,000 characters"),
        ("SUBGRANT_AGENT_KEY=$(many 9000 A A) subgrant key agent a", 2, "8,000 characters"),
        ("subgrant delegate --agent a --purpose $(many 9000 a a) < token", 2, "512 bytes"),
        ("subgrant delegate --agent $(many 9000 a a) < token", 2, "128 bytes"),
        ("subgrant delegate --agent a $(seq -f --exclude=/%g 9000) < token", 2, "8,000 characters"),
        ("ln -sf /dev/zero $SUBGRANT_HOME/keyring.json; subgrant key list", 2, "16777216 bytes"),
        ("subgrant key rotate", 2, "16777216 bytes"),
    ]);
}

#[test]
fn actions() {
    expect(&[
        ("subgrant check --scope Read --args-file /dev/zero < token", 2, "16777216 bytes"),
        ("subgrant check --scope Read --args $(many 50000 [ [) < token", 1, "64 levels"),
        ("subgrant check --scope Read $(many 1001 --path=a) < token", 1, "1,000 paths"),
        ("subgrant check --scope Read --path $(many 9000 a /) < token", 1, "4096 bytes"),
        ("subgrant receipt --scope Read --result-file /dev/zero < token", 2, "16777216 bytes"),
    ]);
}

#[test]
fn reports() {
    expect(&[
        ("subgrant report sign --task t --payload-file /dev/zero < token", 2, "16777216 bytes"),
        ("subgrant report sign --task t --payload 1 $(many 1001 --receipt=a) < token", 2, "1,000"),
        ("yes | verify --schema schema", 1, "longer than 50332672 bytes"),
        ("verify --schema schema --report-file /dev/zero", 1, "longer than 50332672 bytes"),
        ("endless sgreport1_ AAAAAAAA | head -c 25M | verify --schema schema", 1, "24 MiB"),
        ("verify --schema /dev/zero < report", 2, "16777216 bytes"),
    ]);
}

#[test]
fn catalogs_and_hook_input() {
    let hook = "subgrant hook --token-file token";
    expect(&[
        (&format!("yes | {hook}"), 2, "16777216 bytes"),
        (&format!(r#"endless '{{"tool_input":' '{{"a":' | head -c 1M | {hook}"#), 2, "64 levels"),
        (&format!("echo {{}} | {hook} --catalog /dev/zero"), 2, "longer than"),
        ("subgrant mcp --token-file token --catalog /dev/zero -- cat", 2, "longer than"),
        ("subgrant serve --listen 127.0.0.1:0 --catalog /dev/zero", 2, "longer than"),
        (
            "subgrant serve --listen 127.0.0.1:0 --tls-cert /dev/zero --tls-key token",
            2,
            "longer than",
        ),
    ]);
}

#[test]
fn logs_and_lists_of_steps() {
    expect(&[
        ("subgrant trace /dev/zero", 2, "line 1: it is longer than 64 MiB"),
        ("endless { aaaaaaaa | subgrant suggest -", 2, "line 1: it is longer than 64 MiB"),
        ("head -c 99M /dev/zero | gzip -1 > log.gz; subgrant trace log.gz", 2, "64 MiB"),
        ("yes | subgrant trace -", 2, "line 1: it is not an audit record"),
        (
            r#"(endless '{"version":"' aaaaaaaa | head -c 9M; echo '"}') | subgrant trace -"#,
            2,
            "not an audit record",
        ),
        ("endless { aaaaaaaa | subgrant replay - --token-file token", 2, "64 MiB"),
        ("yes [[step]] | subgrant replay - --token-file token", 2, "longer than 16 MiB"),
        ("endless a= [ | head -c 1M | subgrant replay - --token-file token", 2, "line 1"),
        ("(many 500000 a a; echo =1) | subgrant replay - --token-file token", 2, "unknown field"),
    ]);
}
