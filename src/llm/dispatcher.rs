//! Sends requests within the budget, retries transient errors, and stores the replies.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rand::RngExt;

use super::budget::Budget;
use super::client::{ChatClient, Retry};
use super::completion::Completion;
use super::request::{Adjustment, RequestParams};
use super::response_cache::ResponseCache;
use super::settings::LlmSettings;
use crate::engine::interrupt;
use crate::rng;

/// The state shared by the threads that send requests.
pub struct Dispatcher<'a> {
    client: ChatClient<'a>,
    settings: &'a LlmSettings,
    params: RequestParams,
    /// The adjustments with which a request last succeeded.
    adjustments: Mutex<Vec<Adjustment>>,
    budget: &'a Budget,
    cache: ResponseCache,
    stored: AtomicUsize,
    /// A `Retry-After` pauses all threads, not only the one that received it.
    paused_until: Mutex<Instant>,
    /// The first failure. No request is sent after it.
    failure: Mutex<Option<anyhow::Error>>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        settings: &'a LlmSettings,
        params: &RequestParams,
        adjustments: Vec<Adjustment>,
        budget: &'a Budget,
        cache: ResponseCache,
    ) -> Result<Self> {
        let (client, paused_until) = (ChatClient::new(settings)?, Instant::now().into());
        let params = if settings.may_need_max_tokens() {
            params.clone().with_max_tokens()
        } else {
            params.clone()
        };
        Ok(Self {
            client,
            settings,
            params,
            adjustments: adjustments.into(),
            budget,
            cache,
            stored: AtomicUsize::new(0),
            paused_until,
            failure: Mutex::default(),
        })
    }

    /// The adjustments that the server needed, or the first failure.
    pub fn finish(self) -> Result<Vec<Adjustment>> {
        self.failure.into_inner().unwrap().map_or(Ok(self.adjustments.into_inner().unwrap()), Err)
    }

    /// Requests and stores a reply. Returns `None` once any request has failed.
    pub fn request(&self, key: &str, prompt: &str) -> Option<Completion> {
        self.send_with_retries(key, prompt).map_err(|error| self.stop(error)).ok()
    }

    /// Sends no more requests. [`Self::finish`] returns the first such error.
    pub fn stop(&self, error: anyhow::Error) {
        self.failure.lock().unwrap().get_or_insert(error);
    }

    /// How many replies it has stored.
    pub fn stored(&self) -> usize {
        self.stored.load(Ordering::Relaxed)
    }

    fn send_with_retries(&self, key: &str, prompt: &str) -> Result<Completion> {
        let mut jitter = rng::named_stream("backoff", 0, key);
        let (mut adjustments, mut attempt) = (self.adjustments.lock().unwrap().clone(), 0);
        loop {
            let remaining_pause =
                || self.paused_until.lock().unwrap().checked_duration_since(Instant::now());
            while let Some(wait) = remaining_pause() {
                interrupt::sleep(wait)?;
            }
            let permit = self.budget.acquire(self.settings, prompt)?;
            interrupt::check()?;
            ensure!(self.failure.lock().unwrap().is_none(), "another request failed");
            let error = match self.client.send(&self.params.adjusted(&adjustments), prompt) {
                Ok((body, reply)) => {
                    if let Some((price, usage)) = self.settings.price.zip(reply.usage) {
                        permit.settle(price.of(usage.prompt_tokens, usage.completion_tokens));
                    }
                    self.cache.store(key, &body)?;
                    self.stored.fetch_add(1, Ordering::Relaxed);
                    return self.remember(adjustments).map(|()| reply);
                }
                Err(error) => error,
            };
            if error.may_be_billed {
                drop(permit)
            } else {
                permit.settle(0.0)
            }
            match error.retry {
                // It is not stored: it cost nothing, and the server's limits may change.
                Retry::NextPrompt => return Ok(Completion::refusal(error.message)),
                Retry::Adjusted(adjustment) if !adjustments.contains(&adjustment) => {
                    adjustments.push(adjustment);
                    continue;
                }
                Retry::Never | Retry::Adjusted(_) => {
                    if error.is_fatal {
                        self.budget.close(&error.message);
                    }
                    bail!(error.message)
                }
                _ if attempt == self.settings.retries => {
                    bail!("{} (tried {} times)", error.message, attempt + 1)
                }
                Retry::After(wait) => {
                    let mut until = self.paused_until.lock().unwrap();
                    *until = (Instant::now() + wait).max(*until);
                }
                Retry::Backoff => {
                    let backoff = Duration::from_millis(500 << attempt.min(4));
                    interrupt::sleep(backoff.mul_f64(jitter.random_range(0.75..1.0)))?;
                }
            }
            attempt += 1;
        }
    }

    fn remember(&self, adjustments: Vec<Adjustment>) -> Result<()> {
        let mut known = self.adjustments.lock().unwrap();
        if adjustments.len() > known.len() {
            known.clone_from(&adjustments);
            self.cache.remember(&self.params, adjustments)?;
        }
        Ok(())
    }
}
