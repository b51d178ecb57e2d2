//! Sends requests until they are answered: within the budget, and with patience where it pays.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rand::RngExt;

use super::budget::Budget;
use super::client::{Client, Retry};
use super::ledger::Ledger;
use super::reply::Completion;
use super::settings::{LlmSettings, RequestParams};
use crate::engine::interrupt;
use crate::rng;

/// What the threads that send requests share.
pub struct Desk<'a> {
    client: Client<'a>,
    settings: &'a LlmSettings,
    budget: &'a Budget,
    ledger: Ledger,
    /// A server that asks one thread to wait means them all.
    quiet_until: Mutex<Instant>,
    /// The first, after which nothing more is sent.
    failure: Mutex<Option<anyhow::Error>>,
}

impl<'a> Desk<'a> {
    pub fn new(
        settings: &'a LlmSettings,
        call: &'a RequestParams,
        budget: &'a Budget,
        ledger: Ledger,
    ) -> Result<Self> {
        let (client, quiet_until) = (Client::new(settings, call)?, Instant::now().into());
        Ok(Self { client, settings, budget, ledger, quiet_until, failure: Mutex::default() })
    }

    pub fn into_failure(self) -> Option<anyhow::Error> {
        self.failure.into_inner().unwrap()
    }

    /// The reply, once it is stored. `None` after any failure.
    pub fn ask(&self, key: &str, prompt: &str) -> Option<Completion> {
        let record = |error| {
            self.failure.lock().unwrap().get_or_insert(error);
        };
        self.persist(key, prompt).map_err(record).ok()
    }

    fn persist(&self, key: &str, prompt: &str) -> Result<Completion> {
        let mut jitter = rng::named_stream("backoff", 0, key);
        for attempt in 0.. {
            let quiet = || self.quiet_until.lock().unwrap().checked_duration_since(Instant::now());
            while let Some(wait) = quiet() {
                interrupt::sleep(wait)?;
            }
            let allowance = self.budget.allow(self.settings, prompt)?;
            interrupt::check()?;
            ensure!(self.failure.lock().unwrap().is_none(), "another request failed");
            let fault = match self.client.send(prompt) {
                Ok((body, reply)) => {
                    if let Some((price, usage)) = self.settings.price.zip(reply.usage) {
                        allowance.settle(price.of(usage.prompt_tokens, usage.completion_tokens));
                    }
                    return self.ledger.store(key, &body).map(|()| reply);
                }
                Err(fault) => fault,
            };
            if fault.may_cost {
                drop(allowance)
            } else {
                allowance.settle(0.0)
            }
            match fault.retry {
                Retry::Never => {
                    if fault.is_final {
                        self.budget.close(&fault.message);
                    }
                    bail!(fault.message)
                }
                _ if attempt == self.settings.retries => {
                    bail!("{} (tried {} times)", fault.message, attempt + 1)
                }
                Retry::After(wait) => {
                    let mut until = self.quiet_until.lock().unwrap();
                    *until = (Instant::now() + wait).max(*until);
                }
                Retry::Soon => {
                    let longest = Duration::from_millis(500 << attempt.min(4));
                    interrupt::sleep(longest.mul_f64(jitter.random_range(0.75..1.0)))?;
                }
            }
        }
        unreachable!("the last attempt returns")
    }
}
