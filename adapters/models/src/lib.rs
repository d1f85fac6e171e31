//! Model providers behind the model port.
