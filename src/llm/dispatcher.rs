//! Sends requests within the budget, retries transient errors, and stores the replies.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rand::RngExt;

use super::budget::Budget;
use super::client::{ChatClient, Retry};
use super::completion::Completion;
use super::response_cache::ResponseCache;
use super::settings::{LlmSettings, RequestParams};
use crate::engine::interrupt;
use crate::rng;

/// The state shared by the threads that send requests.
pub struct Dispatcher<'a> {
    client: ChatClient<'a>,
    settings: &'a LlmSettings,
    budget: &'a Budget,
    cache: ResponseCache,
    /// A `Retry-After` pauses all threads, not only the one that received it.
    paused_until: Mutex<Instant>,
    /// The first failure. No request is sent after it.
    failure: Mutex<Option<anyhow::Error>>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        settings: &'a LlmSettings,
        params: &'a RequestParams,
        budget: &'a Budget,
        cache: ResponseCache,
    ) -> Result<Self> {
        let (client, paused_until) = (ChatClient::new(settings, params)?, Instant::now().into());
        Ok(Self { client, settings, budget, cache, paused_until, failure: Mutex::default() })
    }

    pub fn into_failure(self) -> Option<anyhow::Error> {
        self.failure.into_inner().unwrap()
    }

    /// Requests and stores a reply. Returns `None` once any request has failed.
    pub fn request(&self, key: &str, prompt: &str) -> Option<Completion> {
        let record = |error| {
            self.failure.lock().unwrap().get_or_insert(error);
        };
        self.send_with_retries(key, prompt).map_err(record).ok()
    }

    fn send_with_retries(&self, key: &str, prompt: &str) -> Result<Completion> {
        let mut jitter = rng::named_stream("backoff", 0, key);
        for attempt in 0.. {
            let remaining_pause =
                || self.paused_until.lock().unwrap().checked_duration_since(Instant::now());
            while let Some(wait) = remaining_pause() {
                interrupt::sleep(wait)?;
            }
            let permit = self.budget.acquire(self.settings, prompt)?;
            interrupt::check()?;
            ensure!(self.failure.lock().unwrap().is_none(), "another request failed");
            let error = match self.client.send(prompt) {
                Ok((body, reply)) => {
                    if let Some((price, usage)) = self.settings.price.zip(reply.usage) {
                        permit.settle(price.of(usage.prompt_tokens, usage.completion_tokens));
                    }
                    return self.cache.store(key, &body).map(|()| reply);
                }
                Err(error) => error,
            };
            if error.may_be_billed {
                drop(permit)
            } else {
                permit.settle(0.0)
            }
            match error.retry {
                Retry::Never => {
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
        }
        unreachable!("the last attempt returns")
    }
}
