//! The order in which the programs run on one file.

use std::num::NonZeroU32;

use anyhow::Result;
use lodger_gguf::Bytes;
use lodger_planner::Tokens;

use super::model::Model;
use super::ours::Ours;
use super::peer::{Peer, PeerRun};
use super::results::{Entrant, FileResults, Measure, Results, SCALE, Side, Speeds};
use super::sample::Sample;
use super::{Options, Work};

pub struct Contest<'a> {
    options: &'a Options,
    ours: &'a Ours,
    peers: &'a [Peer],
    model: &'a Model,
    /// One repetition of both tests, in an empty context.
    plain: Work,
    entrants: &'a mut [Entrant],
    found: &'a mut FileResults,
    /// Each peer's peak in doing the plain work, once it has done it.
    peaks: Vec<Option<Bytes>>,
}

impl<'a> Contest<'a> {
    /// Adds `model` to the `results`.
    pub fn enter(
        options: &'a Options,
        ours: &'a Ours,
        peers: &'a [Peer],
        model: &'a Model,
        results: &'a mut Results,
    ) -> Self {
        let plain = Work { depth: Tokens(0), repetitions: NonZeroU32::MIN, ..results.work };
        let found = FileResults { name: model.name.clone(), ..FileResults::default() };
        let (entrants, found) = (&mut results.peers, results.files.push_mut(found));
        Self { options, ours, peers, model, plain, entrants, found, peaks: vec![None; peers.len()] }
    }

    /// Takes every measure that is wanted, and tells stderr of each figure as it arrives.
    pub fn hold(mut self) -> Result<()> {
        let options = self.options;
        for _ in 0..options.runs.get() {
            self.speeds([Measure::Prefill, Measure::Decode], self.plain)?;
        }
        if options.wants(Measure::Memory) {
            self.memory()?;
        }
        if options.wants(Measure::Start) {
            (0..options.runs.get()).try_for_each(|_| self.start())?;
        }
        if !self.model.goes_deep {
            return Ok(());
        }
        let deep =
            Work { depth: options.depth, repetitions: options.deep_repetitions, ..self.plain };
        for _ in 0..options.deep_runs.get() {
            self.speeds([Measure::DeepPrefill, Measure::DeepDecode], deep)?;
        }
        if options.wants(Measure::Scaling) { self.scaling() } else { Ok(()) }
    }

    /// One process of each program.
    fn speeds(&mut self, measures @ [prefill, decode]: [Measure; 2], work: Work) -> Result<()> {
        let if_wanted =
            |measure, tokens| if self.options.wants(measure) { tokens } else { Tokens(0) };
        let (prompt, answer) = (if_wanted(prefill, work.prompt), if_wanted(decode, work.answer));
        if prompt.max(answer) == Tokens(0) {
            return Ok(());
        }
        let work = Work { prompt, answer, ..work };

        let bench = self.ours.bench(self.model, work)?;
        self.record_speeds(measures, Side::Lodger, &bench.speeds());
        self.found.token_bytes.insert(decode, bench.token_bytes());
        if let Some(rate) = bench.memory() {
            let (name, bytes) = (&self.model.name, bench.token_bytes());
            eprintln!("{name}: RAM gives {:.1} GB/s, and a token reads {bytes}", rate.0);
            self.found.bandwidth.absorb(&Sample::of([rate.0]));
        }

        for (index, peer) in self.peers.iter().enumerate() {
            if work.depth == Tokens(0) || peer.has_depth() {
                let speeds = self.bench_peer(index, work)?.speeds;
                self.record_speeds(measures, Side::Peer(index), &speeds);
            } else {
                eprintln!("{} has no --n-depth, and sits this out", self.entrants[index].name);
            }
        }
        Ok(())
    }

    fn bench_peer(&mut self, index: usize, work: Work) -> Result<PeerRun> {
        let run = self.peers[index].bench(self.model, work)?;
        self.entrants[index].build.clone_from(&run.build);
        if work == self.plain {
            self.peaks[index] = Some(run.peak);
        }
        Ok(run)
    }

    /// `lodger bench` has no tokenizer, and a buffer for timing the RAM, so `lodger run` stands in.
    fn memory(&mut self) -> Result<()> {
        let (peak, planned) = self.ours.memory(self.model, self.plain)?;
        self.record(Measure::Memory, Side::Lodger, &Sample::of([peak.0 as f64]));
        eprintln!(
            "{}: the plan has {} MiB",
            self.model.name,
            Measure::Memory.figure(planned.0 as f64)
        );
        self.found.planned = Some(planned);
        for index in 0..self.peers.len() {
            let peak = match self.peaks[index] {
                Some(peak) => peak,
                None => self.bench_peer(index, self.plain)?.peak,
            };
            self.record(Measure::Memory, Side::Peer(index), &Sample::of([peak.0 as f64]));
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.model.bring_into_cache()?;
        let (time, prompt) = self.ours.start(self.model)?;
        self.record(Measure::Start, Side::Lodger, &Sample::of([time.as_secs_f64()]));
        for (index, peer) in self.peers.iter().enumerate() {
            self.model.bring_into_cache()?;
            let time = peer.start(self.model, prompt)?;
            self.record(Measure::Start, Side::Peer(index), &Sample::of([time.as_secs_f64()]));
        }
        Ok(())
    }

    fn scaling(&mut self) -> Result<()> {
        let short = Work { answer: Tokens(0), repetitions: self.options.runs, ..self.plain };
        let prompt = Tokens(short.prompt.0.saturating_mul(SCALE));
        let long = Work { prompt, repetitions: self.options.deep_runs, ..short };
        let read = |work: Work| -> Result<_> {
            let reading = self.ours.bench(self.model, work)?.reading();
            eprintln!(
                "{}: {} tokens take {:.3?} in attention, and {:.3?} outside it",
                self.model.name, work.prompt.0, reading.attention, reading.rest
            );
            Ok(reading)
        };
        self.found.scaling = Some([read(short)?, read(long)?]);
        Ok(())
    }

    fn record_speeds(&mut self, [prefill, decode]: [Measure; 2], side: Side, speeds: &Speeds) {
        self.record(prefill, side, &speeds.prefill);
        self.record(decode, side, &speeds.decode);
    }

    fn record(&mut self, measure: Measure, side: Side, sample: &Sample) {
        if sample.median().is_none() {
            return;
        }
        let who = match side {
            Side::Lodger => "lodger",
            Side::Peer(index) => &self.entrants[index].name,
        };
        let title = measure.title(Work { depth: self.options.depth, ..self.plain });
        let figures = sample.show(|value| measure.figure(value));
        eprintln!("{}: {title}: {who} {figures}", self.model.name);
        self.found.samples.entry((measure, side)).or_default().absorb(sample);
    }
}
