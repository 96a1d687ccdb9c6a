//! The budget, against a model that weighs what is really alive.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use super::*;
use crate::testing::assert_refused;

/// The bytes of one cached position, and of one observation.
const UNIT: usize = 1 << 20;
const FOOTPRINT: Footprint = Footprint {
    position: UNIT,
    page: 0,
    reply_token: UNIT,
    pair: 0,
    row: 0,
    row_position: 0,
    forks_share: false,
    other: 0,
};

#[derive(Default)]
struct Scale {
    now: AtomicUsize,
    peak: AtomicUsize,
}

struct Weight(Arc<Scale>, usize);

impl Drop for Weight {
    fn drop(&mut self) {
        self.0.now.fetch_sub(self.1, Ordering::SeqCst);
    }
}

/// A cache, and what it weighs.
type Weighed = (Cache, Option<Arc<Weight>>);

struct Metered(Scripted, Arc<Scale>);

impl Metered {
    fn weight(&self, units: usize) -> Weight {
        let before = self.1.now.fetch_add(units * UNIT, Ordering::SeqCst);
        self.1.peak.fetch_max(before + units * UNIT, Ordering::SeqCst);
        Weight(self.1.clone(), units * UNIT)
    }

    fn run(&self, pass: Pass) -> Result<Passed> {
        let (cache, _) = pass.cache.into_content::<Weighed>();
        let positions = pass.position + pass.tokens.len();
        let Passed { cache, mut steps } = self.0.forward(vec![Pass { cache, ..pass }])?.remove(0);
        steps.iter_mut().for_each(|step| step.observation = Arc::new((step.observation.clone(), self.weight(1))));
        Ok(Passed { cache: Cache::new((cache, Some(Arc::new(self.weight(positions))))), steps })
    }
}

impl Forward for Metered {
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        passes.into_iter().map(|pass| self.run(pass)).collect()
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        let weighed: Vec<&(Observation, Weight)> = observed(observations);
        self.0.summarise(&weighed.iter().map(|(own, _)| own.clone()).collect::<Vec<_>>())
    }

    fn shorten(&self, cache: Cache, length: usize) -> Cache {
        let (cache, weight) = cache.into_content::<Weighed>();
        Cache::new((cache, weight.filter(|_| length > 0)))
    }
}

fn metered(replies: &[&[u32]], bytes: usize) -> (Engine, Arc<Scale>) {
    let scale = Arc::<Scale>::default();
    let engine = Engine::new(Box::new(Metered(scripted(replies), scale.clone())), true);
    (engine.within(Allowance { bytes, limit: "the test", footprint: FOOTPRINT }), scale)
}

/// The greedy reply, then a fork of it at each of two places.
fn write_and_fork(engine: &Engine, prompt: &[u32], other: &[u32], forecast: Forecast) -> Vec<Decoded> {
    let ending = Stop(vec![END]);
    let how = Generation::greedy(2000, &ending);
    let mut decoder = engine.decoder(Interrupt::default()).expecting(forecast);
    let root = decoder.read(prompt).unwrap();
    let (first, trunk) = decoder.generate(root, how).unwrap();
    let fork = |length| decoder.generate(trunk.clone(), Generation { forced: &other[..length], ..how }).unwrap().0;
    [first].into_iter().chain([other.len() / 4, other.len()].map(fork)).collect()
}

proptest! {
    #![proptest_config(seeded(12))]

    /// The forecasts are wrong, so that requests outgrow their memory together, and must yield.
    #[test]
    fn every_request_ends_within_the_budget_and_with_the_answer_that_it_gets_alone(
        requests in prop::collection::vec((1..600_usize, 0..400_usize, any::<bool>()), 6),
        length in 150..300_u32,
        spare in 0..900_usize,
    ) {
        let reply: Vec<u32> = (0..length).collect();
        let other = [&reply[..reply.len() / 2], &[700], &reply[..50]].concat();
        let bytes = FOOTPRINT.working(600, reply.len().max(other.len())) + spare * UNIT;
        let (tight, scale) = metered(&[&reply, &other], bytes);
        tight.cache_up_to(4096);
        tight.share().unwrap();
        let free = engine(&[&reply, &other], true);
        thread::scope(|scope| {
            for (id, &(prompt_length, reply_tokens, forks)) in (500..).zip(&requests) {
                let tight = &tight;
                let free = &free;
                let other = &other;
                scope.spawn(move || {
                    let answer = |engine| write_and_fork(engine, &vec![id; prompt_length], other, Forecast { reply_tokens, forks });
                    assert!(answer(tight) == answer(free));
                });
            }
        });
        prop_assert!(scale.peak.load(Ordering::SeqCst) <= bytes);
        prop_assert_eq!(tight.memory(), Load { total: bytes, taken: 0, waiting: 0 });
    }

    #[test]
    fn the_longest_reply_is_the_last_that_fits(prompt in 1..500_usize, units in 700..3000_usize, most in 0..1500_usize) {
        let allowance = Allowance { bytes: units * UNIT, limit: "", footprint: Footprint { pair: 999, ..FOOTPRINT } };
        let last = (0..=most).rfind(|&reply| allowance.require(prompt, reply).is_ok());
        prop_assert_eq!(Some(allowance.longest_reply(prompt, most)), last);
    }
}

#[test]
fn a_wait_keeps_its_order_and_ends_with_its_interrupt() {
    let (engine, _) = metered(&[], FOOTPRINT.working(1000, 0));
    let forecast = Forecast { reply_tokens: 0, forks: false };
    let mut holder = engine.decoder(Interrupt::default()).expecting(forecast);
    holder.read(&[1; 500]).unwrap();
    let (sender, outcomes) = mpsc::channel();
    let interrupt = Interrupt::default();
    thread::scope(|scope| {
        // The last would fit at once.
        for (waiting, length, interrupt) in
            [(1, 900, interrupt.clone()), (2, 950, Interrupt::default()), (3, 9, Interrupt::default())]
        {
            let mut decoder = engine.decoder(interrupt).expecting(forecast);
            let sender = sender.clone();
            scope.spawn(move || sender.send((length, decoder.read(&vec![2; length]).is_ok())).unwrap());
            while engine.memory().waiting < waiting {
                thread::yield_now();
            }
        }
        interrupt.cancel();
        assert_eq!(outcomes.recv().unwrap(), (900, false));
        drop(holder);
    });
    assert_eq!(outcomes.try_iter().collect::<Vec<_>>(), [(950, true), (9, true)]);
}

#[test]
fn a_reply_that_outgrows_the_whole_budget_is_an_error_and_is_never_cut() {
    let reply: Vec<u32> = (0..100).collect();
    let ending = Stop(vec![END]);
    let write = |longest| {
        let (engine, _) = metered(&[&reply], FOOTPRINT.working(1, longest));
        let mut decoder = engine.decoder(Interrupt::default());
        let prompt = decoder.read(&[500]).unwrap();
        decoder.generate(prompt, Generation::greedy(300, &ending)).map(|(decoded, _)| decoded.ids())
    };
    assert_eq!(write(100).unwrap(), reply);
    assert_refused(write(99), "with a reply of 100 needs 331 MiB of memory, and the test leaves 329 MiB");
}

#[test]
fn memory_for_other_work_comes_out_of_the_same_budget() {
    let (engine, _) = metered(&[], 1000 * UNIT);
    let soon = || Interrupt::after(Some(std::time::Duration::from_millis(50)));
    let mut decoder = engine.decoder(Interrupt::default()).beside(300 * UNIT);
    assert_refused(decoder.read(&[1; 600]), "needs 1030 MiB of memory (300 to parse the whole file)");
    decoder.read(&[1; 10]).unwrap();
    assert!(matches!(engine.reserve(200 * UNIT, &soon()), Err(Error::Interrupted)));
    drop(decoder);
    let _all = engine.reserve(usize::MAX, &Interrupt::default()).unwrap();
    assert!(matches!(engine.decoder(soon()).read(&[1; 10]), Err(Error::Interrupted)));
}

#[test]
fn a_cached_prompt_stays_only_in_memory_that_no_request_needs() {
    let (engine, _) = metered(&[], 1500 * UNIT);
    engine.cache_up_to(4096);
    let cached = |(id, length): (u32, usize)| greedy(&engine, &vec![id; length], 5, &[END]).1.cached_tokens;
    assert_eq!([(1, 101), (1, 101), (2, 800), (1, 101)].map(cached), [0, 100, 0, 0]);
}
