//! Spreading products over the threads. A task is one strip of rows for one group of tokens, so even
//! a single small matrix occupies every thread.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::activation::Row;
use crate::matrix::{STRIP_ROWS, Strip};
use crate::simd::prefetch;
use crate::{Isa, Kernels, Matrix, Rows};

/// The most tokens that share one unpacking of a strip. Their activations stay in the L2 cache
/// while the matrix goes by.
const GROUP_TOKENS: usize = 64;

/// Matrices of one height, and the rows that they all multiply.
#[derive(Clone, Copy)]
pub(super) struct Product<'a, const N: usize> {
    pub matrices: [Matrix<'a>; N],
    pub input: Rows<'a>,
    /// The rows of `input` to use; `None` for all of them.
    pub members: Option<&'a [u32]>,
    /// Where the first token's results start in the output.
    pub start: usize,
    /// The distance from there to the next token's.
    pub stride: usize,
}

impl<'a, const N: usize> Product<'a, N> {
    fn tokens(&self) -> usize {
        self.members.map_or_else(|| self.input.count(), <[u32]>::len)
    }

    fn strips(&self) -> usize {
        self.matrices[0].rows.div_ceil(STRIP_ROWS)
    }

    fn tasks(&self) -> usize {
        self.strips() * self.tokens().div_ceil(GROUP_TOKENS)
    }

    /// The rows and the tokens of its `index`-th task.
    fn part(&self, index: usize) -> Part<'a, N> {
        let (row, token) =
            (index % self.strips() * STRIP_ROWS, index / self.strips() * GROUP_TOKENS);
        let rows = row..self.matrices[0].rows.min(row + STRIP_ROWS);
        let matrices = self.matrices.map(|matrix| matrix.slice(rows.clone()));
        let product = Self { matrices, start: self.start + row, ..*self };
        Part { product, tokens: token..self.tokens().min(token + GROUP_TOKENS) }
    }
}

/// A product whose matrices are one strip high, for some of its tokens.
struct Part<'a, const N: usize> {
    product: Product<'a, N>,
    tokens: Range<usize>,
}

/// What a thread is to compute now, and what it expects next.
pub(super) struct Task<'a, const N: usize> {
    isa: Isa,
    now: &'a Part<'a, N>,
    next: &'a Part<'a, N>,
}

impl<const N: usize> Task<'_, N> {
    /// Where in the output each token's results go.
    pub fn places(&self) -> impl Iterator<Item = Range<usize>> {
        let Product { matrices, start, stride, .. } = &self.now.product;
        let starts = self.now.tokens.clone().map(move |token| start + token * stride);
        starts.map(|start| start..start + matrices[0].rows)
    }

    /// For each token, `emit` gets the place in the output, the number of rows, and each matrix's
    /// results. It must be `#[inline(always)]`, to be vectorised.
    pub fn run(self, emit: impl Fn(Isa, usize, usize, [&Strip; N])) {
        let Self { isa, now, next } = self;
        let Product { matrices, input, members, .. } = now.product;
        let mut inputs = ArrayVec::<Row, GROUP_TOKENS>::new();
        let mut results = [(); N].map(|()| ArrayVec::<Strip, GROUP_TOKENS>::new());
        for token in now.tokens.clone() {
            inputs.push(input.row(members.map_or(token, |rows| rows[token] as usize)));
            results.iter_mut().for_each(|strips| strips.push(Strip::ZERO));
        }
        for ((strip, next), results) in matrices.iter().zip(next.product.matrices).zip(&mut results)
        {
            isa.multiply_strip(*strip, next.bytes, &inputs, results);
        }
        isa.vectorized(
            #[inline(always)]
            |isa| {
                for (index, place) in self.places().enumerate() {
                    let strips = results.each_ref().map(|strips| &strips[index]);
                    emit(isa, place.start, place.len(), strips);
                }
            },
        );
    }
}

/// Finds tasks by number. It is quick when the numbers ascend.
struct Finder<'a, 'p, I, const N: usize> {
    all: &'p I,
    later: I,
    current: Option<Product<'a, N>>,
    /// The numbers of the current product's tasks.
    numbers: Range<usize>,
}

impl<'a, 'p, I: Iterator<Item = Product<'a, N>> + Clone, const N: usize> Finder<'a, 'p, I, N> {
    fn new(all: &'p I) -> Self {
        Self { all, later: all.clone(), current: None, numbers: 0..0 }
    }

    fn find(&mut self, number: usize) -> Part<'a, N> {
        if number < self.numbers.start {
            *self = Self::new(self.all);
        }
        loop {
            if let Some(product) = self.current.as_ref().filter(|_| number < self.numbers.end) {
                return product.part(number - self.numbers.start);
            }
            let product = self.later.next().expect("tasks are numbered from these products");
            self.numbers = self.numbers.end..self.numbers.end + product.tasks();
            self.current = Some(product);
        }
    }
}

impl Kernels {
    /// Hands `work` every task of `products`.
    pub(super) fn multiply<'a, const N: usize>(
        &self,
        products: impl Iterator<Item = Product<'a, N>> + Clone + Sync,
        work: impl Fn(Task<N>) + Sync,
    ) {
        let isa = self.isa;
        self.pool.share(products.clone().map(|product| product.tasks()).sum(), |mut claims| {
            let (mut finder, mut requested) = (Finder::new(&products), None);
            while let Some(number) = claims.next() {
                let now = requested.take().unwrap_or_else(|| {
                    let part = finder.find(number);
                    part.product.matrices.iter().for_each(|strip| prefetch(strip.bytes));
                    part
                });
                requested = claims.peek().map(|number| finder.find(number));
                work(Task { isa, now: &now, next: requested.as_ref().unwrap_or(&now) });
            }
        });
    }
}
