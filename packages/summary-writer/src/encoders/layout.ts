import { Layout } from '../../generated/events.js';
import type { Chart, Job } from '../protocol/jobs.js';
import { type Entry, metadata, stringTensor } from './wire.js';

export function encodeLayout({ content }: Job<'layout'>): Entry {
  const category = content.categories.map(({ title, charts, closed }) => ({
    title,
    closed,
    chart: charts.map(toChart),
  }));
  return {
    tensor: stringTensor([Layout.encode({ category }).finish()], []),
    metadata: metadata('custom_scalars', {}),
  };
}

function toChart(chart: Chart): Layout.Chart.$Properties {
  if ('tags' in chart) return { title: chart.title, multiline: { tag: chart.tags.map(toPattern) } };
  return { title: chart.title, margin: { series: [chart.margin] } };
}

function toPattern(tag: string | RegExp): string {
  if (typeof tag !== 'string') return `${tag.ignoreCase ? '(?i)' : ''}${tag.source}`;
  return `${tag.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
}
