//! Holds one run to `max_requests` and `max_cost`.

use std::sync::{Condvar, Mutex};

use anyhow::{Result, bail};

use super::settings::LlmSettings;

#[derive(Default)]
pub struct Budget {
    state: Mutex<State>,
    settled: Condvar,
}

#[derive(Default)]
struct State {
    requests: u32,
    /// What has been spent, and the most that the requests under way can cost.
    committed: f64,
    under_way: usize,
    refusal: Option<String>,
}

/// Leave to send one request. Unless it is settled, it is taken to have cost the most that it could.
pub struct Allowance<'a> {
    budget: &'a Budget,
    most: f64,
}

impl Budget {
    /// Ends the run's requests: its other trials and folds would only meet the same refusal.
    pub fn close(&self, refusal: &str) {
        self.state.lock().unwrap().refusal.get_or_insert_with(|| refusal.into());
    }

    /// Waits until a request for this prompt cannot break a cap, or fails if it always could.
    pub fn allow(&self, settings: &LlmSettings, prompt: &str) -> Result<Allowance<'_>> {
        // No token is shorter than a byte, and a chat template adds a few dozen.
        let most =
            settings.price.map_or(0.0, |price| price.of(prompt.len() + 64, settings.most_tokens()));
        let cap = settings.max_cost.map_or(f64::INFINITY, |cap| cap.0);
        let is_tight = |state: &mut State| state.committed + most > cap && state.under_way > 0;
        let mut state = self.settled.wait_while(self.state.lock().unwrap(), is_tight).unwrap();
        if let Some(refusal) = &state.refusal {
            bail!("{refusal}");
        }
        if let Some(cap) = settings.max_requests.filter(|&cap| state.requests >= cap) {
            bail!("it reached model.max_requests = {cap}");
        }
        if state.committed + most > cap {
            bail!("one more request could pass model.max_cost = {cap}");
        }
        state.requests += 1;
        state.under_way += 1;
        state.committed += most;
        Ok(Allowance { budget: self, most })
    }
}

impl Allowance<'_> {
    pub fn settle(self, cost: f64) {
        self.budget.state.lock().unwrap().committed += cost - self.most;
    }
}

impl Drop for Allowance<'_> {
    fn drop(&mut self) {
        self.budget.state.lock().unwrap().under_way -= 1;
        self.budget.settled.notify_all();
    }
}
