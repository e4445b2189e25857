//! A GPU that is a list of bytes. It puts work off until something depends on it, so that whatever is
//! not ordered by an event happens in the wrong order.

// It stands in for a driver, which copies from raw memory.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;

use lodger_gguf::Bytes;

use crate::Error;
use crate::offload::{Address, Event, GpuQueue, HostMemory, Release, Span, Stream, Vram};

type Kernel = dyn FnOnce(&mut [u8]);

enum Work {
    Run(Box<Kernel>),
    /// For the other stream to have done this much.
    Wait(usize),
}

#[derive(Default)]
struct Timeline {
    waiting: VecDeque<Work>,
    done: usize,
    /// How much work came before each event.
    events: Vec<usize>,
}

#[derive(Default)]
pub struct Fake {
    vram: RefCell<Vec<u8>>,
    streams: [RefCell<Timeline>; 2],
}

pub fn range(Address(start): Address, bytes: usize) -> Range<usize> {
    start as usize..start as usize + bytes
}

impl Fake {
    pub fn launch(&self, kernel: impl FnOnce(&mut [u8]) + 'static) {
        self.queue(Stream::Compute, Work::Run(Box::new(kernel)));
    }

    fn queue(&self, stream: Stream, work: Work) {
        self.streams[stream as usize].borrow_mut().waiting.push_back(work);
    }

    fn queued(&self, stream: usize) -> usize {
        let timeline = self.streams[stream].borrow();
        timeline.done + timeline.waiting.len()
    }

    fn run(&self, stream: usize, until: usize) {
        while self.streams[stream].borrow().done < until {
            let work = self.streams[stream].borrow_mut().waiting.pop_front().unwrap();
            self.streams[stream].borrow_mut().done += 1;
            match work {
                Work::Run(work) => work(&mut self.vram.borrow_mut()),
                Work::Wait(other) => self.run(1 - stream, other),
            }
        }
    }

    fn work_before(&self, Event { stream, number }: Event) -> Option<usize> {
        let events = &self.streams[stream as usize].borrow().events;
        number.checked_sub(1).map_or(Some(0), |index| events.get(index as usize).copied())
    }
}

impl GpuQueue for Fake {
    fn allocate(&self, size: Bytes) -> Result<Vram, Error> {
        let (mut vram, bytes) = (self.vram.borrow_mut(), size.0 as usize);
        let start = (vram.len() + 1).next_multiple_of(256);
        vram.resize(start + bytes, 0xff);
        Ok(Vram { span: Span { address: Address(start as u64), bytes }, ..Vram::default() })
    }

    fn allocate_host(&self, size: Bytes, _: bool) -> Result<HostMemory, Error> {
        HostMemory::pageable(size)
    }

    unsafe fn pin(&self, _: *const [u8]) -> Option<Release> {
        Some(Release::default())
    }

    fn load(&self, target: Address, source: &[u8]) -> Result<(), Error> {
        self.vram.borrow_mut()[range(target, source.len())].copy_from_slice(source);
        Ok(())
    }

    unsafe fn upload(
        &self,
        stream: Stream,
        target: Address,
        source: *const [u8],
    ) -> Result<(), Error> {
        // SAFETY: the caller leaves `source` alone until the copy has run.
        let copy = move |vram: &mut [u8]| unsafe {
            vram[range(target, source.len())].copy_from_slice(&*source)
        };
        self.queue(stream, Work::Run(Box::new(copy)));
        Ok(())
    }

    unsafe fn download(&self, target: *mut [u8], source: Address) -> Result<(), Error> {
        // SAFETY: the caller leaves `target` alone until the copy has run.
        self.launch(move |vram| unsafe {
            (*target).copy_from_slice(&vram[range(source, target.len())])
        });
        Ok(())
    }

    fn copy(&self, target: Address, source: Address, bytes: usize) -> Result<(), Error> {
        self.launch(move |vram| vram.copy_within(range(source, bytes), target.0 as usize));
        Ok(())
    }

    fn next_event(&self, stream: Stream) -> Event {
        Event { stream, number: self.streams[stream as usize].borrow().events.len() as u64 + 1 }
    }

    fn record(&self, stream: Stream) -> Result<Event, Error> {
        let (event, queued) = (self.next_event(stream), self.queued(stream as usize));
        self.streams[stream as usize].borrow_mut().events.push(queued);
        Ok(event)
    }

    fn has_passed(&self, event: Event) -> bool {
        let done = self.streams[event.stream as usize].borrow().done;
        self.work_before(event).is_some_and(|work| work <= done)
    }

    fn wait_for(&self, event: Event) -> Result<(), Error> {
        if self.work_before(event).is_none() {
            self.record(event.stream)?;
        }
        self.run(event.stream as usize, self.work_before(event).unwrap());
        Ok(())
    }

    fn follow(&self, stream: Stream) -> Result<(), Error> {
        self.queue(stream, Work::Wait(self.queued(1 - stream as usize)));
        Ok(())
    }

    fn submit(&self, _: Stream) -> Result<(), Error> {
        Ok(())
    }

    fn finish(&self, stream: Stream) {
        if !std::thread::panicking() {
            self.run(stream as usize, self.queued(stream as usize));
        }
    }
}
