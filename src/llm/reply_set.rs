//! The parsed replies to a list of prompts, as they arrive.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, bail};

use super::completion::{Completion, Usage};
use super::parse::{self, ReplyAnswer};
use super::prompt::Prompt;
use super::request::{Adjustment, RequestParams};
use super::response_cache;
use super::settings::LlmSettings;

/// From this many replies on, their share of unusable ones says something about the rest.
const ENOUGH_REPLIES: usize = 20;

pub struct ParsedResponse {
    pub answer: ReplyAnswer,
    pub usage: Usage,
    pub model: Option<String>,
}

impl ParsedResponse {
    fn new(reply: &Completion, prompt: &Prompt) -> Self {
        let answer = parse::parse_answer(&reply.choices[0], &prompt.options);
        Self { answer, usage: reply.usage.unwrap_or_default(), model: reply.model.clone() }
    }
}

pub struct ReplySet<'a> {
    prompts: &'a [Prompt],
    parsed: Vec<OnceLock<ParsedResponse>>,
    /// The prompt indices of each request key. Identical prompts share a key, and are sent once.
    by_key: BTreeMap<String, Vec<usize>>,
    tally: Mutex<Tally>,
}

/// Counts of the rows that have a reply.
#[derive(Default)]
struct Tally {
    all: usize,
    refused: usize,
    cut_off: usize,
    unreadable: usize,
    last_refusal: Option<String>,
}

impl<'a> ReplySet<'a> {
    /// The stored replies, and the adjustments that the server is known to need.
    pub fn load(
        cache: &Path,
        settings: &LlmSettings,
        params: &RequestParams,
        prompts: &'a [Prompt],
    ) -> Result<(Self, Vec<Adjustment>)> {
        let mut by_key: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, prompt) in prompts.iter().enumerate() {
            by_key.entry(params.key(&prompt.text)).or_default().push(index);
        }
        let replies = Self {
            prompts,
            parsed: prompts.iter().map(|_| OnceLock::new()).collect(),
            by_key,
            tally: Mutex::default(),
        };
        let mut by_earlier_key = HashMap::new();
        if let Some(earlier) = settings.earlier_params() {
            by_earlier_key.extend(
                replies
                    .missing()
                    .into_iter()
                    .map(|(key, prompt)| (earlier.key(&prompt.text), (key, prompt))),
            );
        }
        let adjustments = response_cache::for_each_reply(cache, params, |key, reply| {
            match by_earlier_key.get(key) {
                Some((key, prompt)) if ParsedResponse::new(reply, prompt).answer.is_usable() => {
                    replies.insert(key, reply)
                }
                _ => replies.insert(key, reply),
            }
        })?;
        Ok((replies, adjustments))
    }

    pub fn insert(&self, key: &str, reply: &Completion) {
        for &index in self.by_key.get(key).into_iter().flatten() {
            self.parsed[index].get_or_init(|| {
                let parsed = ParsedResponse::new(reply, &self.prompts[index]);
                self.tally.lock().unwrap().add(&parsed.answer, reply);
                parsed
            });
        }
    }

    /// The number of distinct prompts.
    pub fn requests(&self) -> usize {
        self.by_key.len()
    }

    /// Each key that has no reply, with its prompt. Keys are hashes, so the first few are a random sample.
    pub fn missing(&self) -> Vec<(&str, &'a Prompt)> {
        let missing =
            self.by_key.iter().filter(|(_, indices)| self.parsed[indices[0]].get().is_none());
        missing.map(|(key, indices)| (key.as_str(), &self.prompts[indices[0]])).collect()
    }

    /// Fails if most replies have no answer: over half of a whole run, or over three quarters of a
    /// small run or of the replies so far.
    pub fn require_mostly_usable(&self) -> Result<()> {
        let Tally { all, refused, cut_off, unreadable, ref last_refusal } =
            *self.tally.lock().unwrap();
        let unusable = refused + cut_off + unreadable;
        let limit = match (all == self.prompts.len(), all >= ENOUGH_REPLIES) {
            (true, true) => all / 2,
            (false, false) => all,
            _ => all * 3 / 4,
        };
        if unusable <= limit {
            return Ok(());
        }
        let cause = if cut_off >= refused.max(unreadable) {
            "Most were cut off, as a reasoning model's are: raise model.max_tokens, or set model.reasoning_effort".into()
        } else if refused >= unreadable {
            let example =
                last_refusal.as_ref().map_or(String::new(), |text| format!(" ({text:.400})"));
            format!(
                "Most were refused{example}: see model.history, model.max_tokens and model.template"
            )
        } else {
            String::from(
                "Most are empty or name no option: see model.template, model.reasoning_effort and model.name",
            )
        };
        bail!("{unusable} of {all} replies have no answer. {cause}")
    }

    /// In the order of the prompts, of which none may be missing.
    pub fn into_parsed(self) -> impl Iterator<Item = ParsedResponse> {
        self.parsed.into_iter().filter_map(OnceLock::into_inner)
    }
}

impl Tally {
    fn add(&mut self, answer: &ReplyAnswer, reply: &Completion) {
        self.all += 1;
        match answer {
            ReplyAnswer::Logprobs(_) | ReplyAnswer::Text(_) => {}
            ReplyAnswer::Refused => {
                self.refused += 1;
                self.last_refusal.clone_from(&reply.choices[0].message.refusal);
            }
            ReplyAnswer::CutOff => self.cut_off += 1,
            ReplyAnswer::Empty | ReplyAnswer::Unparsed => self.unreadable += 1,
        }
    }
}
