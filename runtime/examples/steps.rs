//! `steps MODEL.cbm` prints three times in seconds, for `benches/runtime.py`: an answer with 200
//! candidates, and an answer alone after 100 answers and after 100,000.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;
use std::{env, fs};

use cb_runtime::{Learner, Model, Row};

const ITEMS: u32 = 200;

fn row(item: u32, step: u32) -> Row {
    let question = Row::new().with("concept", item / 10).with("item", item);
    question.with("time", 1.7e9 + 60.0 * f64::from(step)).with("correct", !step.is_multiple_of(3))
}

fn answer(learner: &mut Learner) -> Result<(), cb_runtime::Error> {
    learner.observe(&row(7 * learner.answers() % ITEMS, learner.answers()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let model = Model::from_bytes(&fs::read(env::args().nth(1).ok_or("usage: steps MODEL.cbm")?)?)?;
    for (history, candidates) in [(100, ITEMS), (100, 0), (100_000, 0)] {
        let mut learner = model.learner();
        (0..history).try_for_each(|_| answer(&mut learner))?;
        let (state, mut times) = (learner.save(), Vec::new());
        for _ in 0..9 {
            let (mut learner, start) = (model.restore(&state)?, Instant::now());
            for _ in 0..100 {
                answer(&mut learner)?;
                let rows = Vec::from_iter((0..candidates).map(|item| row(item, learner.answers())));
                black_box(learner.predict(&rows)?);
            }
            times.push(start.elapsed() / 100);
        }
        times.sort();
        println!("{}", times[times.len() / 2].as_secs_f64());
    }
    Ok(())
}
