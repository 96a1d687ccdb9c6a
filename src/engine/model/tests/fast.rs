//! The fast arithmetic, on whole models.

use super::*;

/// How far 16-bit integers may move a log-probability of the fixtures, on average and at most.
const INTEGER_TOLERANCES: [f64; 2] = [0.005, 0.04];

#[derive(Deserialize)]
struct Scored {
    model: String,
    exchange: Vec<u32>,
    logprobs: Vec<f64>,
}

fn fixtures() -> Vec<Scored> {
    let Expected { prompt, reply, logprobs, .. } = expected();
    let mut all: Vec<Scored> = files::read_json(&fixture("families/expected.json")).unwrap();
    all.push(Scored { model: "tiny".into(), exchange: [prompt, reply].concat(), logprobs });
    all
}

impl Scored {
    fn by(&self, placement: &Placement, threads: usize, drafting: bool) -> Decoded {
        let (prompt, reply) = self.exchange.split_at(self.exchange.len() - self.logprobs.len());
        score(&engine(&fixture(&self.model), placement, threads, drafting), prompt, reply)
    }
}

/// `tolerances` are for the mean error of the log-probabilities, and for the largest.
pub fn stays_near_transformers(placement: &Placement, tolerances: impl Fn(&Model) -> [f64; 2]) {
    for scored in fixtures() {
        let model = open(&fixture(&scored.model)).unwrap();
        if !is_implemented(&model, placement) {
            continue;
        }
        let tolerances = tolerances(&model);
        for drafting in [true, false] {
            let picks = scored.by(placement, 2, drafting).picks;
            let errors =
                picks.iter().zip(&scored.logprobs).map(|(pick, own)| (f64::from(pick.token.logprob) - own).abs());
            let mean = errors.clone().sum::<f64>() / picks.len() as f64;
            let most = errors.fold(0.0, f64::max);
            assert!(mean <= tolerances[0] && most <= tolerances[1], "{}: {mean} and {most}", scored.model);
        }
    }
}

#[test]
fn integers_stay_near_transformers() {
    stays_near_transformers(&on_cpu(), |_| INTEGER_TOLERANCES);
    let expected = expected();
    for folder in [tiny_copy(), converted(DType::F16), converted(DType::F32)] {
        let scored = score(&engine(folder.path(), &on_cpu(), 2, true), &expected.prompt, &expected.reply);
        assert_close(scored.attention, &expected.attention, INTEGER_TOLERANCES[0], "attention");
    }
}

#[test]
fn no_kernel_and_no_way_of_decoding_changes_a_bit() {
    let placements = Kernel::available().into_iter().map(|kernel| Placement::Tuned(kernel, Arithmetic::Fast));
    for placement in placements {
        drafting_and_caching_change_nothing(&placement, 0.0);
        batching_changes_nothing(&placement, 0.0);
        for scored in fixtures() {
            assert!(
                scored.by(&placement, 3, true) == scored.by(&on_cpu(), 1, false),
                "{} on {placement:?}",
                scored.model
            );
        }
    }
}
