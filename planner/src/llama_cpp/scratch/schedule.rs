//! Gives each operation a device, as ggml's scheduler does, and plays the pass out in the buffers.

use std::ops::Range;

use super::arena::Arena;
use super::graph::{Graph, Id, Kind, MOST_SOURCES, Node};
use crate::Bytes;
use crate::llama_cpp::Seat;

/// A pipeline keeps this many copies of all that crosses between devices.
const PIPELINE_COPIES: u64 = 4;

/// What the devices do, as far as that changes their buffers.
pub(super) struct Devices {
    /// For each GPU, whether it expands quantised KV to f16 before attending.
    pub expands_kv: Vec<bool>,
    /// The GPU that fetches weights from RAM for a prompt, if one does.
    pub uploader: Option<usize>,
    pub is_pipelined: bool,
}

/// The size of each device's compute buffer, by [`Seat::index`].
pub(super) fn peaks(graph: &Graph, devices: &Devices) -> Vec<Bytes> {
    let mut run = Run::new(graph, devices);
    for (id, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.is_computed()) {
        run.queue(id, node);
    }
    run.play()
}

/// A node with no device follows a neighbour: one on a GPU if it can, the earlier one first.
fn seats(graph: &Graph, uploader: Option<usize>) -> Vec<Option<Seat>> {
    let own = |node: &Node| match (node.seat, node.upload, uploader) {
        (Some(Seat::Host), Some(_), Some(gpu)) => Some(Seat::Gpu(gpu)),
        (seat, ..) => seat,
    };
    let mut seats: Vec<_> = graph.nodes.iter().map(own).collect();
    let mut order: Vec<_> = (0..seats.len()).filter(|&id| graph.nodes[id].is_computed()).collect();
    for host_spreads in [false, false, true, true] {
        let mut current = None;
        for &id in &order {
            match seats[id] {
                None => seats[id] = current,
                Some(Seat::Host) if !host_spreads => current = None,
                seat => current = seat,
            }
        }
        order.reverse();
    }
    seats
}

/// A node's memory, or that of a copy of it on another device.
#[derive(Clone)]
struct Buffer {
    device: usize,
    bytes: u64,
    /// The operations that have yet to read it.
    readers: u32,
    /// Where it lies, while it is the arena's to reuse.
    span: Option<Range<u64>>,
}

/// One allocation, followed by the end of some reads.
struct Step {
    result: u32,
    in_place: bool,
    /// Its part of [`Run::reads`].
    reads: Range<u32>,
}

struct Run<'a> {
    graph: &'a Graph,
    devices: &'a Devices,
    /// One for each node, and then the copies.
    buffers: Vec<Buffer>,
    /// The copy of each node on each device.
    copies: Vec<Option<u32>>,
    arenas: Vec<Arena>,
    /// What lies in each device's buffer from the first operation to the last.
    permanent: Vec<u64>,
    steps: Vec<Step>,
    /// Each buffer that a step reads, and whether directly and not through a view.
    reads: Vec<(u32, bool)>,
    /// The operations of the current run on one device. Its copies are made before any of them.
    stretch: Vec<Step>,
    device: usize,
}

impl<'a> Run<'a> {
    fn new(graph: &'a Graph, devices: &'a Devices) -> Self {
        let count = 1 + devices.expands_kv.len();
        let buffer = |(node, seat): (&Node, Option<Seat>)| {
            let expands = matches!(seat, Some(Seat::Gpu(gpu)) if devices.expands_kv[gpu]);
            let bytes = node.bytes + if expands { node.expansion } else { 0 };
            Buffer { device: seat.map_or(0, Seat::index), bytes, readers: 0, span: None }
        };
        // Copies add to the nodes, and these lists are slow to grow.
        let room = graph.nodes.len() * 3 / 2;
        let mut run = Self {
            graph,
            devices,
            buffers: Vec::with_capacity(room),
            copies: vec![None; graph.nodes.len() * count],
            arenas: vec![Arena::default(); count],
            permanent: vec![0; count],
            steps: Vec::with_capacity(room),
            reads: Vec::with_capacity(2 * room),
            stretch: Vec::new(),
            device: 0,
        };
        run.buffers.extend(graph.nodes.iter().zip(seats(graph, devices.uploader)).map(buffer));
        for (id, _) in graph.nodes.iter().enumerate().filter(|(_, n)| n.kind == Kind::Input) {
            run.arrive(id, None);
        }
        run
    }

    fn queue(&mut self, id: usize, node: &Node) {
        let device = self.buffers[id].device;
        let upload = node.upload.filter(|_| node.seat.map(Seat::index) != Some(device));
        // Each upload starts a stretch, so that the last one's room can be reused.
        if device != self.device || upload.is_some() {
            self.steps.append(&mut self.stretch);
            self.device = device;
        }
        let mut reads = [None; MOST_SOURCES + 1];
        reads[0] = upload.map(|bytes| (self.copy(bytes, None), false));
        for (read, &source) in reads[1..].iter_mut().zip(node.sources()) {
            *read = Some(self.bring(source));
        }
        let step = self.step(id, node.kind == Kind::InPlace, reads.into_iter().flatten());
        self.stretch.push(step);
    }

    fn step(
        &mut self,
        result: usize,
        in_place: bool,
        reads: impl Iterator<Item = (usize, bool)>,
    ) -> Step {
        let start = self.reads.len() as u32;
        for (buffer, is_direct) in reads {
            self.buffers[buffer].readers += 1;
            self.reads.push((buffer as u32, is_direct));
        }
        Step { result: result as u32, in_place, reads: start..self.reads.len() as u32 }
    }

    /// The buffer in which the current device finds `source`.
    fn bring(&mut self, source: Id) -> (usize, bool) {
        let root = self.graph.root(source) as usize;
        if self.buffers[root].device == self.device {
            return (root, root == source as usize);
        }
        let key = source as usize * self.arenas.len() + self.device;
        if self.copies[key].is_none() {
            self.copies[key] = Some(self.copy(self.graph.bytes(source).0, Some(root)) as u32);
        }
        (self.copies[key].unwrap_or_default() as usize, true)
    }

    fn copy(&mut self, bytes: u64, from: Option<usize>) -> usize {
        self.buffers.push(Buffer { device: self.device, bytes, readers: 0, span: None });
        self.arrive(self.buffers.len() - 1, from);
        self.buffers.len() - 1
    }

    /// Makes room for what comes from outside a device.
    fn arrive(&mut self, buffer: usize, from: Option<usize>) {
        let Buffer { device, bytes, .. } = self.buffers[buffer];
        if self.devices.is_pipelined {
            self.permanent[device] += PIPELINE_COPIES * bytes;
            self.buffers[buffer].bytes = 0;
        }
        let step = self.step(buffer, false, from.map(|source| (source, false)).into_iter());
        self.steps.push(step);
    }

    fn play(mut self) -> Vec<Bytes> {
        let Self { buffers, arenas, steps, reads, stretch, .. } = &mut self;
        for step in steps.iter().chain(&*stretch) {
            let Buffer { device, bytes, .. } = buffers[step.result as usize];
            let reads = &reads[step.reads.start as usize..step.reads.end as usize];
            let reads = || reads.iter().map(|&(source, is_direct)| (source as usize, is_direct));
            let donor = reads().filter(|_| step.in_place).find(|&(source, is_direct)| {
                let Buffer { bytes: size, readers, ref span, .. } = buffers[source];
                is_direct && size == bytes && readers == 1 && span.is_some()
            });
            let inherited = donor.and_then(|(source, _)| buffers[source].span.take());
            buffers[step.result as usize].span =
                inherited.or_else(|| Some(arenas[device].take(bytes)));
            for (source, _) in reads() {
                let buffer = &mut buffers[source];
                buffer.readers -= 1;
                if let Some(span) = buffer.span.take_if(|_| buffer.readers == 0) {
                    arenas[buffer.device].give_back(span);
                }
            }
        }
        let arenas = self.arenas.iter().zip(self.permanent);
        arenas.map(|(arena, held)| Bytes(arena.peak + held)).collect()
    }
}
