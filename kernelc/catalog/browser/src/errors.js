export class KernelcError extends Error {
  name = "KernelcError";
}

// A failed formula or a refused request. It is no Error, because guards catch these and a stack trace is slow to make.
export class Failure {
  constructor(message) {
    this.message = message;
  }
}

export const raise = (message) => {
  throw new KernelcError(message);
};

export const fail = (message) => {
  throw new Failure(message);
};
