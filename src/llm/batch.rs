//! Gets a reply to each of a list of prompts, from the response cache or else from the server.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::thread;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::completion::{Completion, Usage};
use super::dispatcher::Dispatcher;
use super::parse::{self, ReplyAnswer};
use super::prompt::Prompt;
use super::response_cache::{self, ResponseCache};
use super::settings::{LlmSettings, RequestParams};
use crate::dataset::{Prediction, Split};
use crate::engine::interrupt::{self, InterruptGuard};
use crate::error::require;

/// Sending more requests than this requires `max_requests` or `max_cost`.
const MAX_UNCAPPED_REQUESTS: usize = 10_000;
/// A rough average for English text.
const BYTES_PER_TOKEN: usize = 4;

/// A list of prompts to complete with the same request parameters.
pub struct BatchCompletion<'a> {
    pub settings: &'a LlmSettings,
    pub params: &'a RequestParams,
    pub prompts: &'a [Prompt],
    pub cache: &'a Path,
}

/// How the replies for the scored rows were parsed. Refused, empty, cut-off and unparsed replies
/// are scored as a uniform guess.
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

/// The estimated usage of the requests that have no cached reply.
#[derive(Default)]
pub struct UsageEstimate {
    pub requests: usize,
    pub input_tokens: usize,
    pub max_output_tokens: usize,
}

struct ParsedResponse {
    answer: ReplyAnswer,
    usage: Usage,
    model: Option<String>,
}

impl ParsedResponse {
    fn new(reply: &Completion, prompt: &Prompt) -> Self {
        let answer = parse::parse_answer(&reply.choices[0], &prompt.options);
        Self { answer, usage: reply.usage.unwrap_or_default(), model: reply.model.clone() }
    }
}

/// The parsed reply to each prompt, once it is available.
struct ReplySet {
    parsed: Vec<OnceLock<ParsedResponse>>,
    /// The prompt indices of each request key. Identical prompts share a key, and are sent once.
    by_key: HashMap<String, Vec<usize>>,
}

impl ReplySet {
    fn insert(&self, key: &str, reply: &Completion, prompts: &[Prompt]) {
        for &index in self.by_key.get(key).into_iter().flatten() {
            self.parsed[index].get_or_init(|| ParsedResponse::new(reply, &prompts[index]));
        }
    }

    /// Each key that has no reply, with its first prompt, in the prompts' order.
    fn missing(&self) -> Vec<(usize, &str)> {
        let firsts = self.by_key.iter().map(|(key, indices)| (indices[0], key.as_str()));
        let missing = firsts.filter(|&(index, _)| self.parsed[index].get().is_none());
        missing.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl BatchCompletion<'_> {
    fn load_cached(&self) -> Result<ReplySet> {
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, prompt) in self.prompts.iter().enumerate() {
            by_key.entry(self.params.key(&prompt.text)).or_default().push(index);
        }
        let replies =
            ReplySet { parsed: self.prompts.iter().map(|_| OnceLock::new()).collect(), by_key };
        response_cache::for_each_reply(self.cache, self.params, |key, reply| {
            replies.insert(key, reply, self.prompts)
        })?;
        Ok(replies)
    }

    /// Estimates usage, skipping the request keys in `planned` and adding the new ones to it.
    pub fn estimate(&self, planned: &mut HashSet<String>) -> Result<UsageEstimate> {
        let replies = self.load_cached()?;
        let mut missing = replies.missing();
        missing.retain(|(_, key)| planned.insert(key.to_string()));
        let tokens =
            |&(index, _): &(usize, _)| self.prompts[index].text.len().div_ceil(BYTES_PER_TOKEN);
        Ok(UsageEstimate {
            requests: missing.len(),
            input_tokens: missing.iter().map(tokens).sum(),
            max_output_tokens: missing.len() * self.settings.token_limit(),
        })
    }

    /// Sends the uncached requests, and converts all replies to a prediction. Rows without a prompt
    /// are not scored, and get a uniform guess.
    pub fn run(
        &self,
        split: &Split,
        budget: &Budget,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<(Prediction, ReplyCounts)> {
        let response_cache = ResponseCache::lock(self.cache, self.params)?;
        let replies = self.load_cached()?;
        let missing = replies.missing();
        let is_capped = self.settings.max_requests.is_some() || self.settings.max_cost.is_some();
        require!(
            is_capped || missing.len() <= MAX_UNCAPPED_REQUESTS,
            "that would be {} requests: score a sample with eval.max_rows, or allow them with \
             model.max_requests or model.max_cost",
            missing.len()
        );
        let dispatcher = Dispatcher::new(self.settings, self.params, budget, response_cache)?;
        let queue = Mutex::new(missing.iter().enumerate());
        let next = || queue.lock().unwrap().next();
        let send = |(done, &(index, key)): (usize, &(usize, &str))| {
            progress(done, missing.len());
            dispatcher
                .request(key, &self.prompts[index].text)
                .map(|reply| replies.insert(key, &reply, self.prompts))
        };
        // Requests in flight are billed, so Ctrl-C waits for their replies.
        let guard = InterruptGuard::new();
        // Send the first request alone, so that a bad key or model name costs only one.
        next().and_then(send);
        thread::scope(|scope| {
            for _ in 0..self.settings.concurrency.0.min(missing.len()) {
                scope.spawn(|| while next().and_then(send).is_some() {});
            }
        });
        drop(guard);
        interrupt::check()?;
        if let Some(failure) = dispatcher.into_failure() {
            let (remaining, all) = (replies.missing().len(), replies.by_key.len());
            let stored = all - remaining;
            return Err(anyhow!(
                "{failure:#}; {stored} of {all} replies are stored, and a rerun requests the rest"
            ));
        }
        Ok(self.to_prediction(split, replies.parsed.into_iter().filter_map(OnceLock::into_inner)))
    }

    fn to_prediction(
        &self,
        split: &Split,
        parsed: impl Iterator<Item = ParsedResponse>,
    ) -> (Prediction, ReplyCounts) {
        let (mut counts, mut weights) = (ReplyCounts::default(), HashMap::new());
        for (prompt, ParsedResponse { answer, usage, model }) in self.prompts.iter().zip(parsed) {
            counts.input_tokens += usage.prompt_tokens;
            counts.output_tokens += usage.completion_tokens;
            counts.models.extend(model);
            let one_hot =
                |pick| (0..prompt.options.len()).map(|index| f32::from(index == pick)).collect();
            let (count, probabilities): (_, Option<Vec<f32>>) = match answer {
                ReplyAnswer::Logprobs(probabilities) => {
                    (&mut counts.from_logprobs, Some(probabilities))
                }
                ReplyAnswer::Text(pick) => (&mut counts.from_text, Some(one_hot(pick))),
                ReplyAnswer::Refused => (&mut counts.refused, None),
                ReplyAnswer::Empty => (&mut counts.empty, None),
                ReplyAnswer::CutOff => (&mut counts.cut_off, None),
                ReplyAnswer::Unparsed => (&mut counts.unparsed, None),
            };
            *count += 1;
            weights.extend(probabilities.map(|probabilities| (prompt.row, probabilities)));
        }
        let mut rows = (0..split.rows()).map(|row| weights.get(&row));
        let prediction = if split.has_options() {
            Prediction::from_weights(split, |_, cells| match rows.next().flatten() {
                Some(probabilities) => cells.copy_from_slice(probabilities),
                None => cells.fill(1.0),
            })
        } else {
            Prediction::binary(
                rows.map(|probabilities| {
                    probabilities.map_or(0.5, |probabilities| probabilities[0])
                })
                .collect(),
            )
        };
        (prediction, counts)
    }
}
