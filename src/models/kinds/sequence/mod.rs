//! Networks that read a learner's history as a sequence.

mod akt;
mod atkt;
mod dkt;
mod dkt_plus;
mod dkvmn;
mod kqn;
mod sakt;
mod simplekt;
mod tracer;
