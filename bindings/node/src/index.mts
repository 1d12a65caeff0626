// One copy serves `import` and `require`, so both see the same current token and classes.
export * from "./index.js";
