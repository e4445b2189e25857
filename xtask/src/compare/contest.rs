//! The order in which the programs run. Each figure is told to stderr as it arrives.

use std::num::NonZeroU32;

use anyhow::Result;
use lodger_planner::Tokens;

use super::options::Options;
use super::ours::Ours;
use super::peer::{Peer, PeerRun};
use super::results::{FileResults, Measure, Results, SCALE, Side, Speeds, Work};
use super::subject::Subject;
use crate::sample::Sample;

const SHALLOW: [Measure; 2] = [Measure::Prefill, Measure::Decode];
const DEEP: [Measure; 2] = [Measure::DeepPrefill, Measure::DeepDecode];

pub struct Contest<'a> {
    pub options: &'a Options,
    /// Ours, and then any baseline.
    pub lodgers: &'a [(Side, Ours)],
    pub peers: Vec<Peer>,
    pub models: &'a [Subject],
    /// Its files are the models, in order.
    pub results: Results,
}

impl Contest<'_> {
    /// Takes every measure that is wanted, the quick ones first.
    pub fn hold(&mut self) -> Result<()> {
        let (options, models) = (self.options, self.models);
        for file in 0..models.len() {
            for run in 0..options.runs.get() {
                self.shallow(file, run == 0 && options.wants(Measure::Memory))?;
            }
        }
        let deep: Vec<_> = (0..models.len()).filter(|&file| models[file].goes_deep).collect();
        for files in deep.chunk_by(|&a, &b| models[a].layout == models[b].layout) {
            (0..options.deep_runs.get()).try_for_each(|_| self.deep(files))?;
        }
        let scales = |_: &usize| options.wants(Measure::Scaling);
        deep.into_iter().filter(scales).try_for_each(|file| self.scaling(file))
    }

    /// A peer can take a minute to load a large file, so one process gives all of its figures.
    fn shallow(&mut self, file: usize, with_memory: bool) -> Result<()> {
        let model = &self.models[file];
        let mut question = None;
        for (side, lodger) in self.lodgers {
            if self.options.wants(Measure::Start) {
                model.bring_into_cache()?;
                let (time, prompt) = lodger.start(model)?;
                self.record(file, Measure::Start, *side, &Sample::of([time.as_secs_f64()]));
                question = Some(prompt);
            }
            if with_memory {
                self.our_memory(file, *side, lodger)?;
            }
        }
        let wanted = self.wanted(SHALLOW, self.plain());
        self.our_speeds(file, SHALLOW, wanted)?;

        let work = if with_memory { self.plain() } else { wanted };
        for index in (0..self.peers.len()).filter(|_| question.is_some() || !work.is_empty()) {
            if question.is_some() {
                model.bring_into_cache()?;
            }
            let run = self.peers[index].bench(&[model], work, question)?;
            let alone = !self.peers[index].has_variants();
            let start = Sample::of(question.filter(|_| alone).map(|_| run.start.as_secs_f64()));
            self.record(file, Measure::Start, Side::Peer(index), &start);
            let peak = Sample::of((with_memory && alone).then_some(run.peak.0 as f64));
            self.record(file, Measure::Memory, Side::Peer(index), &peak);
            self.record_peer(&[file], SHALLOW, index, run);
        }
        Ok(())
    }

    /// A peer's best setting differs between the two tests, so it needs a process for each. That
    /// fills the context once for all the `files`, which are laid out alike. lodger runs between.
    fn deep(&mut self, files: &[usize]) -> Result<()> {
        let work = self.wanted(DEEP, self.results.work);
        self.peers_deep(files, Work { answer: Tokens(0), ..work })?;
        files.iter().try_for_each(|&file| self.our_speeds(file, DEEP, work))?;
        self.peers_deep(files, Work { prompt: Tokens(0), ..work })
    }

    fn peers_deep(&mut self, files: &[usize], work: Work) -> Result<()> {
        let models: Vec<_> = files.iter().map(|&file| &self.models[file]).collect();
        for index in (0..self.peers.len()).filter(|_| !work.is_empty()) {
            if self.peers[index].has_depth() {
                let run = self.peers[index].bench(&models, work, None)?;
                self.record_peer(files, DEEP, index, run);
            } else {
                eprintln!("{} has no --n-depth, and is left out", self.results.peers[index].name);
            }
        }
        Ok(())
    }

    fn our_speeds(&mut self, file: usize, measures: [Measure; 2], work: Work) -> Result<()> {
        for (side, lodger) in self.lodgers.iter().filter(|_| !work.is_empty()) {
            let bench = lodger.bench(&self.models[file], work)?;
            self.record_speeds(file, measures, *side, &bench.speeds());
            let FileResults { name, token_bytes, bandwidth, .. } = &mut self.results.files[file];
            let bytes = token_bytes.entry(measures[1]).or_insert(bench.token_bytes());
            if let Some(rate) = bench.memory() {
                eprintln!("{name}: RAM gives {:.1} GB/s; a token reads {bytes}", rate.0);
                bandwidth.absorb(&Sample::of([rate.0]));
            }
        }
        Ok(())
    }

    /// `lodger bench` has no tokenizer, and a buffer for timing the RAM, so `lodger run` stands in.
    fn our_memory(&mut self, file: usize, side: Side, lodger: &Ours) -> Result<()> {
        let (peak, total) = lodger.memory(&self.models[file], self.plain())?;
        self.record(file, Measure::Memory, side, &Sample::of([peak.0 as f64]));
        let FileResults { name, planned, .. } = &mut self.results.files[file];
        eprintln!("{name}: the plan has {} MiB", Measure::Memory.figure(total.0 as f64));
        planned.get_or_insert(total);
        Ok(())
    }

    fn scaling(&mut self, file: usize) -> Result<()> {
        let (model, (_, ours)) = (&self.models[file], &self.lodgers[0]);
        let short = Work { answer: Tokens(0), repetitions: self.options.runs, ..self.plain() };
        let prompt = Tokens(short.prompt.0.saturating_mul(SCALE));
        let long = Work { prompt, repetitions: self.options.deep_runs, ..short };
        let read = |work: Work| -> Result<_> {
            let time = ours.bench(model, work)?.prefill_time();
            eprintln!(
                "{}: {} tokens take {:.3?} in attention, and {:.3?} outside it",
                model.name, work.prompt.0, time.attention, time.rest
            );
            Ok(time)
        };
        self.results.files[file].scaling = Some([read(short)?, read(long)?]);
        Ok(())
    }

    /// One repetition of both tests, in an empty context.
    fn plain(&self) -> Work {
        Work { depth: Tokens(0), repetitions: NonZeroU32::MIN, ..self.results.work }
    }

    /// `work`, less the tests that were not asked for.
    fn wanted(&self, [prefill, decode]: [Measure; 2], work: Work) -> Work {
        let kept = |measure, tokens| if self.options.wants(measure) { tokens } else { Tokens(0) };
        Work { prompt: kept(prefill, work.prompt), answer: kept(decode, work.answer), ..work }
    }

    fn record_peer(&mut self, files: &[usize], measures: [Measure; 2], index: usize, run: PeerRun) {
        self.results.peers[index].build = run.build;
        for (&file, speeds) in files.iter().zip(&run.speeds) {
            self.record_speeds(file, measures, Side::Peer(index), speeds);
        }
    }

    fn record_speeds(&mut self, file: usize, measures: [Measure; 2], side: Side, speeds: &Speeds) {
        self.record(file, measures[0], side, &speeds.prefill);
        self.record(file, measures[1], side, &speeds.decode);
    }

    fn record(&mut self, file: usize, measure: Measure, side: Side, sample: &Sample) {
        if sample.median().is_none() {
            return;
        }
        let who = match side {
            Side::Lodger => "lodger",
            Side::Peer(index) => &self.results.peers[index].name,
        };
        let (title, found) = (measure.title(self.results.work), &mut self.results.files[file]);
        eprintln!("{}: {title}: {who} {}", found.name, sample.show(|value| measure.figure(value)));
        found.samples.entry((measure, side)).or_default().absorb(sample);
    }
}
