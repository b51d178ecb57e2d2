//! Gets a reply to each of a list of prompts: from the ledger, or else from the server.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::thread;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::desk::Desk;
use super::ledger::{self, Ledger};
use super::prompt::Prompt;
use super::reading::{self, Reading};
use super::reply::{Completion, Usage};
use super::settings::{LlmSettings, RequestParams};
use crate::dataset::{Prediction, Split};
use crate::engine::interrupt::{self, InterruptGuard};
use crate::error::require;

/// More requests than this are sent only if a cap is set.
const MOST_UNCAPPED: usize = 10_000;
/// About what English comes to.
const BYTES_A_TOKEN: usize = 4;

pub struct BatchCompletion<'a> {
    pub settings: &'a LlmSettings,
    pub params: &'a RequestParams,
    pub prompts: &'a [Prompt],
    pub cache: &'a Path,
}

/// How the replies to the scored rows were read. The last four sorts are scored as a uniform guess.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReplyCounts {
    pub from_logprobs: usize,
    pub from_text: usize,
    pub refused: usize,
    pub empty: usize,
    pub cut_off: usize,
    pub unparsed: usize,
    pub input_tokens: usize,
    pub output_tokens: usize,
    /// The models that answered, as the server named them.
    pub models: BTreeSet<String>,
}

/// What is left to pay for.
#[derive(Default)]
pub struct UsageEstimate {
    pub requests: usize,
    pub input_tokens: usize,
    pub max_output_tokens: usize,
}

struct Heard {
    reading: Reading,
    usage: Usage,
    model: Option<String>,
}

impl Heard {
    fn new(reply: &Completion, prompt: &Prompt) -> Self {
        let reading = reading::read(&reply.choices[0], &prompt.options);
        Self { reading, usage: reply.usage.unwrap_or_default(), model: reply.model.clone() }
    }
}

/// What each prompt's reply said, if there is one yet.
struct Replies {
    heard: Vec<OnceLock<Heard>>,
    /// The prompts of each key, which are equal and so are sent once.
    by_key: HashMap<String, Vec<usize>>,
}

impl Replies {
    fn note(&self, key: &str, reply: &Completion, prompts: &[Prompt]) {
        for &index in self.by_key.get(key).into_iter().flatten() {
            self.heard[index].get_or_init(|| Heard::new(reply, &prompts[index]));
        }
    }

    /// Each key that has no reply, with its first prompt, in the prompts' order.
    fn missing(&self) -> Vec<(usize, &str)> {
        let firsts = self.by_key.iter().map(|(key, indices)| (indices[0], key.as_str()));
        let missing = firsts.filter(|&(index, _)| self.heard[index].get().is_none());
        missing.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl BatchCompletion<'_> {
    fn recall(&self) -> Result<Replies> {
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, prompt) in self.prompts.iter().enumerate() {
            by_key.entry(self.params.key(&prompt.text)).or_default().push(index);
        }
        let replies =
            Replies { heard: self.prompts.iter().map(|_| OnceLock::new()).collect(), by_key };
        ledger::replay(self.cache, self.params, |key, reply| {
            replies.note(key, reply, self.prompts)
        })?;
        Ok(replies)
    }

    /// Leaves out the requests that are `planned` already, and adds its own to them.
    pub fn estimate(&self, planned: &mut HashSet<String>) -> Result<UsageEstimate> {
        let replies = self.recall()?;
        let mut missing = replies.missing();
        missing.retain(|(_, key)| planned.insert(key.to_string()));
        let tokens =
            |&(index, _): &(usize, _)| self.prompts[index].text.len().div_ceil(BYTES_A_TOKEN);
        Ok(UsageEstimate {
            requests: missing.len(),
            input_tokens: missing.iter().map(tokens).sum(),
            max_output_tokens: missing.len() * self.settings.most_tokens(),
        })
    }

    /// Rows without a prompt, which are not scored, get a uniform guess.
    pub fn run(
        &self,
        split: &Split,
        budget: &Budget,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<(Prediction, ReplyCounts)> {
        let ledger = Ledger::lock(self.cache, self.params)?;
        let replies = self.recall()?;
        let missing = replies.missing();
        let is_capped = self.settings.max_requests.is_some() || self.settings.max_cost.is_some();
        require!(
            is_capped || missing.len() <= MOST_UNCAPPED,
            "that would be {} requests: score a sample with eval.max_rows, or allow them with \
             model.max_requests or model.max_cost",
            missing.len()
        );
        let desk = Desk::new(self.settings, self.params, budget, ledger)?;
        let queue = Mutex::new(missing.iter().enumerate());
        let next = || queue.lock().unwrap().next();
        let serve = |(done, &(index, key)): (usize, &(usize, &str))| {
            progress(done, missing.len());
            desk.ask(key, &self.prompts[index].text)
                .map(|reply| replies.note(key, &reply, self.prompts))
        };
        // Replies under way are paid for, so Ctrl-C waits for them.
        let hold = InterruptGuard::take();
        // A bad key or model shows in one request as well as in many.
        next().and_then(serve);
        thread::scope(|scope| {
            for _ in 0..self.settings.concurrency.0.min(missing.len()) {
                scope.spawn(|| while next().and_then(serve).is_some() {});
            }
        });
        drop(hold);
        interrupt::check()?;
        if let Some(failure) = desk.into_failure() {
            let (left, all) = (replies.missing().len(), replies.by_key.len());
            let kept = all - left;
            return Err(anyhow!(
                "{failure:#}; {kept} of {all} replies are stored, and a rerun asks for the rest"
            ));
        }
        Ok(self.conclude(split, replies.heard.into_iter().filter_map(OnceLock::into_inner)))
    }

    fn conclude(
        &self,
        split: &Split,
        heard: impl Iterator<Item = Heard>,
    ) -> (Prediction, ReplyCounts) {
        let (mut tally, mut weights) = (ReplyCounts::default(), HashMap::new());
        for (prompt, Heard { reading, usage, model }) in self.prompts.iter().zip(heard) {
            tally.input_tokens += usage.prompt_tokens;
            tally.output_tokens += usage.completion_tokens;
            tally.models.extend(model);
            let only =
                |pick| (0..prompt.options.len()).map(|index| f32::from(index == pick)).collect();
            let (count, own): (_, Option<Vec<f32>>) = match reading {
                Reading::Logprobs(own) => (&mut tally.from_logprobs, Some(own)),
                Reading::Text(pick) => (&mut tally.from_text, Some(only(pick))),
                Reading::Refused => (&mut tally.refused, None),
                Reading::Empty => (&mut tally.empty, None),
                Reading::CutOff => (&mut tally.cut_off, None),
                Reading::Unparsed => (&mut tally.unparsed, None),
            };
            *count += 1;
            weights.extend(own.map(|own| (prompt.row, own)));
        }
        let mut rows = (0..split.rows()).map(|row| weights.get(&row));
        let prediction = if split.has_options() {
            Prediction::from_weights(split, |_, cells| match rows.next().flatten() {
                Some(own) => cells.copy_from_slice(own),
                None => cells.fill(1.0),
            })
        } else {
            Prediction::binary(rows.map(|own| own.map_or(0.5, |own| own[0])).collect())
        };
        (prediction, tally)
    }
}
