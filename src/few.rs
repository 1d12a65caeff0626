//! A list that is on the stack while it is short.

use arrayvec::ArrayVec;

/// Unlike a `SmallVec` it is covariant, so an [`Action`](crate::Action) can take shorter borrows.
#[derive(Debug, Clone)]
pub(crate) enum Few<T> {
    Stack(ArrayVec<T, 4>),
    Heap(Vec<T>),
}

impl<T> Few<T> {
    #[inline]
    pub fn push(&mut self, item: T) {
        match self {
            Self::Stack(items) if items.is_full() => {
                *self = Self::Heap(items.drain(..).chain([item]).collect())
            }
            Self::Stack(items) => items.push(item),
            Self::Heap(items) => items.push(item),
        }
    }
}

impl<T> Default for Few<T> {
    #[inline]
    fn default() -> Self {
        Self::Stack(ArrayVec::new())
    }
}

impl<T> std::ops::Deref for Few<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Stack(items) => items,
            Self::Heap(items) => items,
        }
    }
}
