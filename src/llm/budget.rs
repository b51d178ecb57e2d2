//! Enforces `max_requests` and `max_cost` for one run.

use std::sync::{Condvar, Mutex};

use anyhow::{Result, bail};

use super::settings::LlmSettings;

#[derive(Default)]
pub struct Budget {
    state: Mutex<BudgetState>,
    settled: Condvar,
}

#[derive(Default)]
struct BudgetState {
    requests: u32,
    /// The cost so far, plus the maximum cost of the requests in flight.
    committed: f64,
    in_flight: usize,
    fatal_error: Option<String>,
}

/// A permit for one request. It is charged at its maximum cost unless it is settled.
pub struct RequestPermit<'a> {
    budget: &'a Budget,
    reserved: f64,
}

impl Budget {
    /// Rejects all further requests: the run's other trials and folds would get the same error.
    pub fn close(&self, fatal_error: &str) {
        self.state.lock().unwrap().fatal_error.get_or_insert_with(|| fatal_error.into());
    }

    /// Blocks until a request for this prompt fits within the limits. Fails if it never will.
    pub fn acquire(&self, settings: &LlmSettings, prompt: &str) -> Result<RequestPermit<'_>> {
        // No token is shorter than a byte, and a chat template adds a few dozen.
        let reserved =
            settings.price.map_or(0.0, |price| price.of(prompt.len() + 64, settings.token_limit()));
        let cap = settings.max_cost.map_or(f64::INFINITY, |cap| cap.0);
        let must_wait =
            |state: &mut BudgetState| state.committed + reserved > cap && state.in_flight > 0;
        let mut state = self.settled.wait_while(self.state.lock().unwrap(), must_wait).unwrap();
        if let Some(fatal_error) = &state.fatal_error {
            bail!("{fatal_error}");
        }
        if let Some(cap) = settings.max_requests.filter(|&cap| state.requests >= cap) {
            bail!("it reached model.max_requests = {cap}");
        }
        if state.committed + reserved > cap {
            bail!("one more request could exceed model.max_cost = {cap}");
        }
        state.requests += 1;
        state.in_flight += 1;
        state.committed += reserved;
        Ok(RequestPermit { budget: self, reserved })
    }
}

impl RequestPermit<'_> {
    /// Replaces the reserved cost with the actual one.
    pub fn settle(self, cost: f64) {
        self.budget.state.lock().unwrap().committed += cost - self.reserved;
    }
}

impl Drop for RequestPermit<'_> {
    fn drop(&mut self) {
        self.budget.state.lock().unwrap().in_flight -= 1;
        self.budget.settled.notify_all();
    }
}
