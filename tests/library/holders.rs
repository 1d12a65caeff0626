//! Bound tokens, agent keys and proofs.

use subgrant::*;

use crate::by_hand;
use crate::support::*;
use crate::wire::damaged_frames;

/// A bound lead and two workers of its own.
pub fn team(world: &World) -> [Holder; 3] {
    let lead = world.hold(mint(lead().bound()));
    let [reader, writer] = ["lead/reader", "lead/writer"].map(|name| lead.spawn(to(name)).unwrap());
    [lead, reader, writer]
}

#[test]
fn a_bound_tokens_text_alone_can_neither_call_nor_delegate() {
    let world = World::new();
    let [_, reader, _] = team(&world);
    let stolen: Token = parsed(&reader.token().expose());
    assert_eq!(outcome(world.call_as(&reader, &read())), "allow");
    assert_eq!(outcome(world.call(&stolen, &read())), "holder at 1");
    assert_refused(stolen.delegate(to("thief")), r#"needs the agent key of "lead/reader""#);
    assert_eq!(Holder::new(stolen.clone()).unwrap_err().code(), "key");

    let appended = by_hand::append(&stolen.expose(), &hop(&[]));
    assert_eq!(outcome(world.call_as(&world.hold(parsed(&appended)), &read())), "bad_signature");
    let body = &by_hand::parts(&world.prove(&reader, &read()))[0];
    let under_the_tag = by_hand::message("proof", &by_hand::last_part(&stolen.expose()), body);
    assert_eq!(outcome(world.call(&stolen, &read().proof(&under_the_tag))), "holder at 1");
}

#[test]
fn a_worker_can_use_neither_its_leads_token_nor_a_siblings() {
    let world = World::new();
    let [lead, reader, writer] = team(&world);
    let (key, proof) = (reader.agent_key("lead/reader").unwrap(), world.prove(&reader, &read()));
    for other in [lead.token(), writer.token()] {
        assert_refused(
            Holder::with_keys(other.clone(), [key.clone()]),
            r#"not that of "lead/reader""#,
        );
        assert!(reader.agent_key(other.agent()).is_err() && key.derive(other.agent()).is_err());
        assert_refused(world.call(other, &read().proof(&proof)), "not made with the right key");
    }
    // A key's name is only a label: the worker's secret under its sibling's name proves nothing.
    let mut renamed = by_hand::parts(&writer.agent_key("lead/writer").unwrap().expose());
    renamed[1] = by_hand::last_part(&key.expose());
    let renamed = parsed(&by_hand::to_text("sgagent1_", &by_hand::frame(&renamed)));
    let impostor = Holder::with_keys(writer.token().clone(), [renamed]).unwrap();
    assert_eq!(outcome(world.call_as(&impostor, &read())), "holder at 1");
}

#[test]
fn a_lead_derives_the_keys_below_its_name_by_whole_segments() {
    let lead = keyring().agent_key("lead").unwrap();
    for name in ["lead", "lead/a", "lead/a/b"] {
        assert_eq!(
            lead.derive(name).unwrap().expose(),
            keyring().agent_key(name).unwrap().expose()
        );
    }
    for name in ["leader", "leader/a", "lea", "other", "lead/", "lead//a"] {
        assert!(lead.derive(name).is_err(), "{name}");
    }
}

#[test]
fn an_agent_with_a_key_of_its_own_can_be_given_a_hop() {
    let world = World::new();
    let [lead, ..] = team(&world);
    assert_refused(lead.spawn(to("leader")), "no key held here");
    let outsider = world.hold(lead.delegate(to("leader")).unwrap());
    let helper = outsider.spawn(to("leader/team/helper")).unwrap();
    assert_eq!(outcome(world.call_as(&outsider, &read())), "allow");
    assert_eq!(outcome(world.call_as(&helper, &read())), "allow");
}

#[test]
fn a_holder_picks_its_key_across_a_rotation() {
    let world = World::new();
    let old_key = world.keyring.agent_key("lead").unwrap();
    world.keyring.rotate().unwrap();
    let token = world.keyring.mint("alice", lead().bound()).unwrap();
    assert_refused(Holder::with_keys(token.clone(), [old_key.clone()]), r#""lead" under 0000000c"#);
    let keys = [old_key, world.keyring.agent_key("lead").unwrap()];
    for token in [token, mint(lead().bound())] {
        assert!(world.call_as(&Holder::with_keys(token, keys.clone()).unwrap(), &read()).is_ok());
    }
}

#[test]
fn two_equal_calls_pass_and_neither_proof_passes_again() {
    let world = World::new();
    let [lead, ..] = team(&world);
    let proofs = [(); 2].map(|()| world.prove(&lead, &read()));
    let send = |proof: &String| outcome(world.call(lead.token(), &read().proof(proof)));
    assert!(world.call(lead.token(), &read().proof(&proofs[0]).dry_run()).is_ok());
    assert_eq!(proofs.each_ref().map(send), ["allow"; 2]);
    assert_eq!(proofs.each_ref().map(send), ["replay at 0"; 2]);
    world.set_clock(MINUTE);
    assert_eq!(send(&proofs[0]), "replay at 0");
    world.set_clock(MINUTE + MICROSECOND);
    assert_eq!(send(&proofs[0]), "holder at 0");
}

#[test]
fn a_proof_covers_scope_arguments_paths_and_cost() {
    let world = World::new();
    let [lead, ..] = team(&world);
    let proven = r#"{"a": 9007199254740993, "b": [1, {"x": 1, "y": null}]}"#;
    let passes = |scope, arguments: &str, paths: &[&str], cost| {
        let [proven, sent] = [proven, arguments].map(parsed::<Arguments>);
        let proof = world.prove(&lead, &read().arguments(&proven).path("/w/a").cost(parsed("1")));
        let sent = Action::new(scope).arguments(&sent).paths(paths).cost(parsed(cost));
        world.call(lead.token(), &sent.proof(&proof)).is_ok()
    };
    assert!(passes(
        "Read",
        r#"{"b":[1,{"y":null,"x":1}],"a":9007199254740993}"#,
        &["/w/./a"],
        "1.0"
    ));
    assert!(!passes("Bash", proven, &["/w/a"], "1"));
    assert!(!passes("Read", proven, &["/w/b"], "1"));
    assert!(!passes("Read", proven, &["/w/a", "/w/b"], "1"));
    assert!(!passes("Read", proven, &["/w/a"], "2"));
    for (old, new) in
        [("993", "992"), ("[1", "[1.0"), ("[1", r#"["1""#), ("null", "false"), ("x", "w")]
    {
        assert!(!passes("Read", &proven.replace(old, new), &["/w/a"], "1"), "{new}");
    }
}

#[test]
fn a_proof_for_a_tool_needs_only_its_name_and_arguments() {
    let world = World::new();
    let [lead, ..] = team(&world);
    let arguments = parsed(r#"{"path": "/w/a"}"#);
    let proof = world.prove(&lead, &Action::new("cat").arguments(&arguments));
    let call =
        |tool| read().tool(tool).arguments(&arguments).path("/w/a").cost(parsed("1")).proof(&proof);
    assert_refused(world.call(lead.token(), &call("rm")), "another action");
    assert!(world.call(lead.token(), &call("cat")).is_ok());
}

#[test]
fn a_damaged_proof_is_refused() {
    let world = World::new();
    let [lead, ..] = team(&world);
    let (token, proof) = (world.verify(lead.token()), world.prove(&lead, &read()));
    let secret =
        by_hand::bound_secret(&lead.token().expose(), &lead.agent_key("lead").unwrap().expose());
    let [body, mac] = by_hand::parts(&proof).try_into().unwrap();
    assert_eq!(by_hand::message("proof", &secret, &body), proof);
    let overlong = by_hand::message("proof", &secret, &[&body[..], &[0]].concat());
    let doubled = by_hand::to_text("sgproof1_", &by_hand::frame(&[body.clone(), body, mac]));
    for proof in damaged_frames(&proof).iter().chain([&overlong, &doubled]) {
        assert_eq!(outcome(world.verifier.check(&token, &read().proof(proof))), "holder at 0");
    }
}

#[test]
fn a_verifier_can_require_a_token_that_is_bound_from_its_root() {
    let mut world = World::new();
    world.verifier = world.verifier.require_bound();
    let [_, reader, _] = team(&world);
    let bearer = mint(lead());
    let bound_by_a_thief = world.hold(bearer.delegate(to("thief").bound()).unwrap());
    assert_eq!(outcome(world.call_as(&reader, &read())), "allow");
    assert_eq!(outcome(world.call(&bearer, &read())), "holder at 0");
    assert_eq!(outcome(world.call_as(&bound_by_a_thief, &read())), "holder at 0");
}

#[test]
fn standing_needs_no_proof_and_spends_nothing() {
    let world = World::new();
    let bound = mint(lead().bound().steps(1));
    let token = world.verify(&bound);
    let standing = || outcome(world.verifier.check_standing(&token, &read()));
    assert_eq!([standing(), standing()], ["allow"; 2]);
    assert_eq!(world.usage(&bound).steps_used, 0);
    world.store.revoke(&bound.id()).unwrap();
    assert_eq!(standing(), "revoked at 0");
    world.set_clock(HOUR);
    assert_eq!(standing(), "expired at 0");
}

#[test]
fn admitting_checks_standing_and_the_proof_but_no_scope_and_charges_nothing() {
    let world = World::new();
    let holder = world.hold(mint(to("lead").scopes(["Bash"]).steps(0).ttl(HOUR).bound()));
    let token = world.verify(holder.token());
    let admit = |proof: &str| outcome(world.verifier.admit(&token, &read().proof(proof)));
    let proof = world.prove(&holder, &read());
    assert_eq!([admit(""), admit(&proof), admit(&proof)], ["holder at 0", "allow", "replay at 0"]);
    assert_eq!(outcome(stateless().admit(&token, &read().proof(&proof))), "store_required at 0");
    assert_eq!(world.usage(holder.token()).steps_used, 0);
    world.store.revoke(&holder.token().id()).unwrap();
    assert_eq!(admit(&world.prove(&holder, &read())), "revoked at 0");
    world.set_clock(HOUR);
    assert_eq!(admit(&world.prove(&holder, &read())), "expired at 0");

    let sealed = mint(lead().max_depth(1)).delegate(to("worker")).unwrap().expose();
    let admit =
        |text: &str| outcome(stateless().admit(&stateless().verify(text).unwrap(), &read()));
    assert_eq!(
        [admit(&sealed), admit(&by_hand::append(&sealed, &hop(&[])))],
        ["allow", "depth at 0"]
    );
}
