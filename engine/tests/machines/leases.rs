use cos_engine::{
    broker::{Answer, Authority, Broker, Grant},
    ids::{CallId, GateId, Seq, TurnId},
    turn::Status,
};
use cos_simulator::{
    Folder, Request,
    world::{MAIL, UPDATE},
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::script::Script;

const ANN: &str = r#"{"to":"ann"}"#;
const BOB: &str = r#"{"to":"bob"}"#;

#[test]
fn calls_on_one_thing_wait_across_turns_however_it_is_spelled_and_others_do_not() {
    let (mut cos, _) = Script::calling(&[(UPDATE, ANN)]);
    let second = cos.other_turn_calls(&[(UPDATE, r#"{"to":" Ann"}"#)]);
    let third = cos.other_turn_calls(&[(UPDATE, BOB)]);

    assert_eq!([second, third].map(|turn| cos.receipts(turn)[0]), [Status::Pending, Status::Running]);
}

#[test]
fn two_turns_that_name_two_things_in_opposite_orders_both_finish_in_order_over_a_restart() {
    let [forward, backward] = [r#"{"to":["ann","bob"]}"#, r#"{"to":["bob","ann"]}"#];
    let (mut cos, _) = Script::calling(&[(UPDATE, ANN)]);
    cos.other_turn_calls(&[(UPDATE, forward)]);
    cos.other_turn_calls(&[(UPDATE, backward)]);
    cos.other_turn_calls(&[(UPDATE, "{}")]);
    for next in [ANN, forward, backward, "{}"] {
        cos.process_dies();
        assert_eq!(cos.running_arguments(), [next]);
        cos.turn_finishes();
    }
    assert_eq!(cos.broker().grants, []);
}

#[test]
fn a_gate_holds_no_lease_and_a_check_does() {
    let mail = |text| format!(r#"{{"text":"{text}","to":"ann"}}"#);
    let (mut cos, _) = Script::calling(&[(MAIL, &mail("first")), (MAIL, &mail("second"))]);
    let second = cos.rig.questions()[1].clone();
    cos.owner_sends(Request::Answer(second, Answer::Approve)).unwrap();
    cos.owner_answers(Answer::Approve);
    assert_eq!(cos.running_arguments(), [mail("second")]);
    cos.tool_reports("Sent.");
    assert!(cos.running().is_empty());

    cos.check_reads(Folder::Current);
    assert_eq!(cos.running_arguments(), [mail("first")]);
}

#[test]
fn cancelled_turns_give_up_their_places() {
    let (mut cos, first) = Script::calling(&[(UPDATE, ANN)]);
    let second = cos.other_turn_calls(&[(UPDATE, r#"{"text":2,"to":"ann"}"#)]);
    let third = cos.other_turn_calls(&[(UPDATE, r#"{"text":3,"to":"ann"}"#)]);
    cos.owner_cancels(second);
    cos.owner_cancels(first);

    assert_eq!((cos.receipts(third), cos.broker().grants.len()), (vec![Status::Running], 1));
}

fn collide(one: &Grant, other: &Grant) -> bool {
    let holds = |whole: &String, part: &String| whole == part || part.starts_with(&format!("{whole}/"));
    one.things.iter().any(|a| other.things.iter().any(|b| holds(a, b) || holds(b, a)))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_grant_is_clear_exactly_when_it_collides_with_no_earlier_one(
        wants in prop::collection::vec(prop::collection::vec("aa?(/[xy]{0,2})?", 0..3), 0..8),
    ) {
        let grant = |(index, things): (u16, Vec<String>)| Grant {
            ask: GateId(u64::from(index).to_le_bytes()),
            call: CallId { turn: TurnId::default(), index },
            authority: Authority::Matrix,
            things: things.into(),
            seq: Seq(index.into()),
        };
        let broker = Broker { grants: (0..).zip(wants).map(grant).collect(), ..Broker::default() };
        let is_free = |it: &&Grant| !broker.grants.iter().any(|other| other.seq < it.seq && collide(it, other));
        prop_assert!(broker.clear_grants().eq(broker.grants.iter().filter(is_free)));
    }
}
