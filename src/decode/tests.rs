use proptest::prelude::*;

use super::scripted::Scripted;
use super::*;
use crate::testing::seeded;

const END: u32 = 999;

/// Ends at the end token, or at a stop sequence, which is not kept.
struct Stop(Vec<u32>);

impl Ending for Stop {
    fn kept(&self, reply: &[u32]) -> Option<usize> {
        reply.strip_suffix(&[END]).or(reply.strip_suffix(&self.0[..])).map(<[u32]>::len)
    }
}

fn decoder(replies: &[&[u32]], drafting: bool) -> Decoder {
    Decoder::new(Box::new(Scripted::new(replies.iter().map(|reply| (reply.to_vec(), 1.0)).collect(), END)), drafting)
}

fn generate(decoder: &mut Decoder, prompt: &[u32], limit: usize, stop: &[u32]) -> Decoded {
    decoder.begin(prompt).unwrap();
    decoder.generate(&[], limit, &Stop(stop.into())).unwrap()
}

fn ids(decoded: &Decoded) -> Vec<u32> {
    decoded.tokens.iter().map(|token| token.id).collect()
}

#[test]
fn a_stop_inside_an_accepted_draft_cuts_tokens_and_attention_together() {
    let prompt = [500, 1, 2, 3, 4, 5, 6, 7, 8, 500];
    let mut drafting = decoder(&[&[1, 2, 3, 4, 5, 6, 7, 8]], true);
    let stopped = generate(&mut drafting, &prompt, 100, &[4, 5]);
    assert_eq!(drafting.usage().passes, 2, "one for the prompt, and one that holds the stop");
    assert_eq!(ids(&stopped), [1, 2, 3]);
    let ended = generate(&mut decoder(&[&[1, 2, 3]], false), &prompt, 100, &[END]);
    assert_eq!(stopped, ended);
}

#[test]
fn a_reply_of_exactly_the_limit_is_whole_and_one_more_is_truncated() {
    let mut decoder = decoder(&[&[1, 2, 3]], true);
    assert!(!generate(&mut decoder, &[1, 2, 3], 3, &[END]).truncated);
    let cut = generate(&mut decoder, &[1, 2, 3], 2, &[END]);
    assert_eq!((ids(&cut), cut.truncated, cut.attention.len()), (vec![1, 2], true, 2));
}

#[test]
fn the_drafter_finds_its_place_again_after_each_kind_of_edit() {
    let source: Vec<u32> = (0..300).collect();
    let edited = [&source[..50], &[700], &source[51..120], &[701, 702], &source[120..200], &source[230..]].concat();
    let mut decoder = decoder(&[&edited], true);
    assert_eq!(ids(&generate(&mut decoder, &[&[500], &source[..], &[500]].concat(), 1000, &[END])), edited);
    assert!(decoder.usage().passes < 35, "{:?}", decoder.usage());
}

#[test]
fn forced_tokens_keep_their_true_probability() {
    let mut decoder = decoder(&[&[1, 2, 3], &[1, 7, 8]], true);
    let greedy = generate(&mut decoder, &[5, 6], 10, &[END]);
    let branch = decoder.generate(&[1, 7], 10, &Stop(vec![END])).unwrap();
    assert_eq!(ids(&branch), [1, 7, 8]);
    assert_eq!(branch.tokens[1], greedy.predictions[1].runner_up);
    assert_eq!(decoder.score(&[1, 42]).unwrap().tokens[1].logprob, Scripted::OFF_SCRIPT_LOGPROB);
}

#[test]
fn equal_attention_mass_scales_to_zero() {
    assert_eq!(generate(&mut decoder(&[&[1]], true), &[5], 10, &[END]).attention, [0.0]);
}

proptest! {
    #![proptest_config(seeded(300))]

    /// A small alphabet makes drafts match, miss and mislead.
    #[test]
    fn drafts_caches_and_branches_change_nothing(
        [earlier, prompt, reply, other] in prop::array::uniform4(prop::collection::vec(0..4_u32, 1..120)),
        stop in prop::collection::vec(0..4_u32, 3..6),
        limit in 1..150_usize,
    ) {
        let (mut plain, mut used) = (decoder(&[&reply, &other], false), decoder(&[&reply, &other], true));
        generate(&mut used, &earlier, limit, &stop);
        let expected = generate(&mut plain, &prompt, limit, &stop);
        prop_assert_eq!(&generate(&mut used, &prompt, limit, &stop), &expected);
        prop_assert_eq!(used.score(&other).unwrap(), plain.score(&other).unwrap());
        let rescored = used.score(&ids(&expected)).unwrap();
        prop_assert_eq!(Decoded { truncated: expected.truncated, ..rescored }, expected);
    }
}
