//! One step for all the replies in progress, which share its passes.

use std::time::Instant;

use lodger_constants::EXACT_ROWS;

use super::turn::{self, Few, Turn};
use super::{Generation, Listener, Reply, Request};
use crate::session::Tenant;
use crate::{Part, Purpose, Result, Session};

/// For each second of a long prompt, the replies that are decoding get this part of one.
const DECODING_SHARE: f64 = 0.5;

/// A reply, and whoever it is for.
pub type InProgress<'a> = (&'a mut Generation, &'a mut dyn Listener);

impl Session {
    /// Runs one pass of prompts, or one round or block for each reply that is decoding, and tells their
    /// listeners what happens. `replies` are in order of arrival. Those for which the engine has no room
    /// wait, and each is the same as it would be alone.
    ///
    /// After an error, none of them can be trusted.
    pub fn step(&mut self, replies: &mut [InProgress]) -> Result<()> {
        advance(self, replies).inspect_err(|_| self.reset())
    }

    /// Runs one [`Generation`] to its end.
    pub fn reply(&mut self, request: Request, listener: &mut impl Listener) -> Result<Reply> {
        let mut generation = Generation::new(self, request)?;
        loop {
            self.step(&mut [(&mut generation, listener)])?;
            if let Some(reply) = generation.reply.take() {
                return Ok(reply);
            }
        }
    }
}

fn advance(session: &mut Session, replies: &mut [InProgress]) -> Result<()> {
    for (generation, listener) in replies.iter_mut() {
        if generation.reply.is_none() && listener.has_left() {
            generation.interrupt(session, *listener);
        }
    }
    session.cache.write_some(&mut session.engine, &session.lives, false)?;

    let (workload, began) = (*session.engine.workload(), Instant::now());
    let pages = session.engine.pages_for(usize::MAX);
    let unfinished = replies.iter_mut().enumerate().filter(|(_, (it, _))| it.reply.is_none());
    let standings =
        unfinished.map(|(index, (generation, _))| (index, generation.standing(session)));
    let admitted = turn::admit(standings, workload.parallel, pages);
    let tenants = Few::from_iter(
        admitted
            .iter()
            .map(|&(index, it)| Tenant { owner: replies[index].0.claim, pages: it.pages }),
    );
    session.make_room(&tenants, None)?;

    let decoders = admitted.iter().filter(|(_, it)| it.to_prefill == 0);
    let trails = |index: usize| {
        admitted.iter().any(|&(leader, _)| replies[index].0.trails(replies[leader].0, session))
    };
    let ready = Few::from_iter(admitted.iter().copied().filter(|&(index, _)| !trails(index)));
    let turn = turn::choose(&ready, workload.batch.get(), !session.owed.is_zero());
    let hurries = admitted.iter().any(|(_, it)| it.to_prefill > workload.batch.get());
    let members = match &turn {
        Turn::Decode => {
            decode(session, replies, decoders.clone().map(|(index, _)| *index).collect())?
        }
        Turn::Long(prompt) => prefill(session, replies, &tenants, &[*prompt], [], false)?,
        Turn::Short(prompts) => {
            let riders = decoders.clone().filter(|(_, it)| it.can_ride).map(|(index, _)| *index);
            prefill(session, replies, &tenants, prompts, riders, hurries)?
        }
    };
    match turn {
        Turn::Decode => session.owed = session.owed.saturating_sub(began.elapsed()),
        Turn::Short(_) => {}
        Turn::Long(_) => {
            // A GPU may only have queued the pass.
            decoders.take(1).try_for_each(|_| session.engine.wait())?;
            session.owed = began.elapsed().mul_f64(DECODING_SHARE);
        }
    }
    for (index, (generation, _)) in replies.iter_mut().enumerate() {
        let is_admitted = admitted.iter().any(|&(other, _)| other == index);
        generation.is_crowded_out = !is_admitted && generation.reply.is_none();
        // What has been prefilled may bring it further.
        generation.reach.take_if(|_| turn != Turn::Decode);
        if members.contains(&index) {
            generation.overtaken = 0;
        } else if is_admitted && turn != Turn::Decode && members.iter().any(|&it| it > index) {
            generation.overtaken += 1;
        }
    }
    Ok(())
}

/// One pass, with a piece of each of the `prompts` that fits, and then a row of each of the `riders`. Says
/// who took part.
fn prefill(
    session: &mut Session,
    replies: &mut [InProgress],
    tenants: &[Tenant],
    prompts: &[usize],
    riders: impl IntoIterator<Item = usize>,
    hurries: bool,
) -> Result<Few<usize>> {
    let (mut room, mut members) = (session.engine.workload().batch.get(), Few::new());
    for &index in prompts {
        if session.live_of(replies[index].0.claim).is_none() {
            let busy = replies.iter().filter(|(it, _)| it.reply.is_none()).map(|(it, _)| it.claim);
            let (busy, (generation, listener)) = (Vec::from_iter(busy), &mut replies[index]);
            generation.take_seat(session, *listener, (tenants, &busy), hurries)?;
        }
        let (generation, listener) = &mut replies[index];
        let rows = generation.propose_piece(session, *listener, room)?;
        members.extend((rows > 0).then_some(index));
        room -= rows;
    }
    // Their rows come first, and so lie together for the head.
    for index in riders.into_iter().take(if members.is_empty() { 0 } else { room }) {
        let (generation, listener) = &mut replies[index];
        generation.propose_round(session, *listener, false)?;
        members.insert(0, index);
    }
    session.scheduler.company = members.len().max(1);
    pass(session, replies, &members).map(|()| members)
}

/// A round for each of the `decoders`, in as few passes as have room for their drafts.
fn decode(
    session: &mut Session,
    replies: &mut [InProgress],
    decoders: Few<usize>,
) -> Result<Few<usize>> {
    session.scheduler.company = decoders.len().max(1);
    let mut waiting = Few::new();
    for &index in &decoders {
        let (generation, listener) = &mut replies[index];
        waiting.extend(generation.propose_round(session, *listener, true)?.then_some(index));
    }
    waiting.sort_unstable_by_key(|&index| (replies[index].0.rows().1 == Purpose::Prefill, index));
    let workload = session.engine.workload();
    // A GPU takes a pass of more rows for part of a prompt.
    let (most, most_drafted) =
        (workload.widest_pass().get().min(EXACT_ROWS), workload.tentative.get());
    while !waiting.is_empty() {
        let mut total = 0;
        let fits = |&&index: &&usize| {
            let (rows, purpose) = replies[index].0.rows();
            total += rows.len();
            total <= if purpose == Purpose::Prefill { most } else { most.min(most_drafted) }
        };
        let count = waiting.iter().take_while(fits).count();
        pass(session, replies, &Few::from_iter(waiting.drain(..count)))?;
    }
    Ok(decoders)
}

/// Runs what the `members` have readied, in that order, and lets each go on from its rows.
fn pass(session: &mut Session, replies: &mut [InProgress], members: &[usize]) -> Result<()> {
    if members.is_empty() {
        return Ok(());
    }
    let mut placed = Few::from_iter(session.lives.iter_mut().filter_map(|live| {
        let place = members.iter().position(|&index| replies[index].0.claim == live.owner)?;
        let (tokens, purpose) = replies[members[place]].0.rows();
        Some((place, Part { sequence: &mut live.sequence, tokens, purpose }))
    }));
    placed.sort_unstable_by_key(|(place, _)| *place);
    let lengths = Few::from_iter(placed.iter().map(|(_, part)| part.tokens.len()));
    let used = session
        .engine
        .shared_pass(&mut Few::from_iter(placed.into_iter().map(|(_, part)| part)))?;

    let (all, mut first) = (lengths.iter().sum(), 0);
    for (&index, rows) in members.iter().zip(lengths) {
        let (generation, listener) = &mut replies[index];
        generation.conclude(session, *listener, first..first + rows, used.share(rows, all))?;
        first += rows;
    }
    Ok(())
}
