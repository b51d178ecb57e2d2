//! Networks that read a learner's history as a sequence.

mod akt;
mod atkt;
mod deep_irt;
mod dimkt;
mod dkt;
mod dkt_forget;
mod dkt_plus;
mod dkvmn;
mod dtransformer;
mod kqn;
mod lpkt;
mod qikt;
mod rekt;
mod saint_plus;
mod sakt;
mod simplekt;
mod sparsekt;
mod stablekt;
mod tracer;
mod ukt;
