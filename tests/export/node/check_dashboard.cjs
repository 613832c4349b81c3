// Checks a dashboard against Grafana's published TypeScript types, and its LogQL against Grafana's
// grammar. Prints one line for each fault. Arguments: node_modules, the dashboard, a scratch file.
const fs = require("node:fs");

const [modules, dashboardPath, sourcePath] = process.argv.slice(2);
const ts = require(`${modules}/typescript`);
const { parser } = require(`${modules}/@grafana/lezer-logql`);
const dashboard = JSON.parse(fs.readFileSync(dashboardPath, "utf8"));

const typesOf = (name) => `import("${modules}/@grafana/grafana-foundation-sdk/dist/${name}")`;

// JSON holds an enum's value where the types name its member.
const lines = [
  `type Json<T> = T extends string ? \`\${T}\` : T extends (infer Item)[] ? Json<Item>[]
     : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;`,
];
const expect = (value, type) =>
  lines.push(`(${JSON.stringify(value)}) satisfies Json<${type}>;`);

// Targets, options and custom settings have types of their own, by data source and panel.
const panels = dashboard.panels.map(({ targets, ...panel }) => panel);
expect({ ...dashboard, panels }, `${typesOf("dashboard")}.Dashboard`);
for (const { type, datasource, targets = [], options, fieldConfig } of dashboard.panels) {
  if (options) expect(options, `Partial<${typesOf(type)}.Options>`);
  if (fieldConfig?.defaults.custom)
    expect(fieldConfig.defaults.custom, `${typesOf(type)}.FieldConfig`);
  for (const target of targets) {
    const loki = datasource.type === "loki";
    expect(target, `Partial<${typesOf(datasource.type)}.${loki ? "dataquery" : "Dataquery"}>`);
    if (loki) checkLogQL(target.expr);
  }
}

function checkLogQL(query) {
  parser.parse(query.replaceAll("$__range", "1h")).iterate({
    enter: ({ type, from }) => void (type.isError && console.log(`LogQL, at ${from}: ${query}`)),
  });
}

fs.writeFileSync(sourcePath, lines.join("\n"));
const options = { strict: true, skipLibCheck: true, target: ts.ScriptTarget.ES2020,
                  moduleResolution: ts.ModuleResolutionKind.Node10, types: [] };
for (const { messageText } of ts.getPreEmitDiagnostics(ts.createProgram([sourcePath], options)))
  console.log(ts.flattenDiagnosticMessageText(messageText, " "));
