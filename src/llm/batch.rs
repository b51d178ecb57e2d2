//! Gets a reply to each of a list of prompts, from the response cache or else from the server.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::dispatcher::Dispatcher;
use super::parse::ReplyAnswer;
use super::prompt::Prompt;
use super::reply_set::{ParsedResponse, ReplySet};
use super::request::RequestParams;
use super::response_cache::ResponseCache;
use super::settings::LlmSettings;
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
    /// What was changed in the requests because the server refused it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adjustments: Vec<String>,
}

/// The estimated usage of the requests that have no cached reply.
#[derive(Default)]
pub struct UsageEstimate {
    pub requests: usize,
    pub input_tokens: usize,
    pub max_output_tokens: usize,
}

impl BatchCompletion<'_> {
    /// Estimates usage, skipping the request keys in `planned` and adding the new ones to it.
    pub fn estimate(&self, planned: &mut HashSet<String>) -> Result<UsageEstimate> {
        let (replies, _) = ReplySet::load(self.cache, self.settings, self.params, self.prompts)?;
        let mut missing = replies.missing();
        missing.retain(|(key, _)| planned.insert(key.to_string()));
        let tokens = |(_, prompt): &(_, &Prompt)| prompt.text.len().div_ceil(BYTES_PER_TOKEN);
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
        let (replies, adjustments) =
            ReplySet::load(self.cache, self.settings, self.params, self.prompts)?;
        let missing = replies.missing();
        let is_capped = self.settings.max_requests.is_some() || self.settings.max_cost.is_some();
        require!(
            is_capped || missing.len() <= MAX_UNCAPPED_REQUESTS,
            "that would be {} requests: score a sample with eval.max_rows, or allow them with \
             model.max_requests or model.max_cost",
            missing.len()
        );
        let dispatcher =
            Dispatcher::new(self.settings, self.params, adjustments, budget, response_cache)?;
        let queue = Mutex::new(missing.iter().enumerate());
        let next = || queue.lock().unwrap().next();
        let send = |(done, &(key, prompt)): (usize, &(&str, &Prompt))| {
            progress(done, missing.len());
            replies.require_mostly_usable().map_err(|error| dispatcher.stop(error)).ok()?;
            dispatcher.request(key, &prompt.text).map(|reply| replies.insert(key, &reply))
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
        replies.require_mostly_usable()?;
        let all = replies.requests();
        let stored = all - missing.len() + dispatcher.stored();
        let adjustments = dispatcher.finish().map_err(|failure| {
            anyhow!(
                "{failure:#}; {stored} of {all} replies are stored, and a rerun requests the rest"
            )
        })?;
        let (prediction, mut counts) = self.to_prediction(split, replies.into_parsed());
        counts.adjustments =
            adjustments.iter().map(|change| format!("the server refuses {change}")).collect();
        Ok((prediction, counts))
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
